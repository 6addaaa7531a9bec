"""Which forge and repository an address names. A token goes only to a site that is found here."""

import re
from dataclasses import dataclass
from urllib.parse import SplitResult, urlsplit

from bernstein.errors import InputError
from bernstein.extras.forges.settings import ForgeKind, ForgeSettings

PUBLIC: dict[str, ForgeKind] = {
    "github.com": "github",
    "gitlab.com": "gitlab",
    "gitea.com": "gitea",
    "codeberg.org": "gitea",
}
_NAME = r"(?!\.\.?(?:/|$))[\w.-]+"
_PATH = re.compile(rf"{_NAME}(?:/{_NAME})+", re.ASCII)
_ISSUE = re.compile(r"/(.+?)(?:/-)?/(?:issues|work_items)/([0-9]{1,12})/?")


@dataclass(frozen=True)
class Site:
    kind: ForgeKind
    url: str
    """The forge's front page, with no slash at the end."""
    repository: str

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    def is_same(self, other: "Site") -> bool:
        return (self.url, self.repository.lower()) == (other.url, other.repository.lower())


def split(url: str) -> SplitResult | None:
    """An http(s) address, without any login in it and without a default port."""
    try:
        parts = urlsplit(url.strip())
        port = None if parts.port == {"http": 80, "https": 443}.get(parts.scheme) else parts.port
    except ValueError:
        return None
    host = parts.hostname or ""
    if parts.scheme not in ("http", "https") or not re.fullmatch(r"[a-z0-9_.:-]+", host):
        return None
    if not url.strip().isprintable():
        return None
    netloc = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return parts._replace(netloc=netloc)


def front_page(url: str, setting: str) -> str:
    if parts := split(url):
        return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
    raise InputError(f"{setting} is not a web address. Write it as https://HOST.")


def site_of(remote: str, settings: ForgeSettings) -> Site:
    url, path = parts_of(remote)
    if settings.url:
        url = front_page(settings.url, "forge.url")
        path = path.removeprefix(urlsplit(url).path.lstrip("/") + "/")
    repository = settings.repository or path
    if not url or not _PATH.fullmatch(repository):
        raise InputError(
            f"The address of the remote {settings.remote!r} does not name a repository on a forge. "
            "Set forge.url, and forge.repository as OWNER/NAME, in bernstein.yaml."
        )
    if kind := settings.kind or PUBLIC.get(urlsplit(url).netloc):
        return Site(kind, url, repository)
    raise InputError(f"What runs at {url}? Set forge.kind to github, gitlab or gitea in bernstein.yaml.")


def issue_at(url: str, own: Site | None) -> tuple[Site, int] | None:
    """For an issue on the repository's own forge, or on a public one."""
    parts = split(url)
    if parts is None:
        return None
    if own and f"{parts.scheme}://{parts.netloc}{parts.path}".startswith(own.url + "/"):
        kind, front = own.kind, own.url
    elif parts.netloc in PUBLIC:
        kind, front = PUBLIC[parts.netloc], f"https://{parts.netloc}"
    else:
        return None
    found = _ISSUE.fullmatch(parts.path.removeprefix(urlsplit(front).path))
    return (Site(kind, front, found[1]), int(found[2])) if found and _PATH.fullmatch(found[1]) else None


def parts_of(remote: str) -> tuple[str, str]:
    """The site and the repository, alike for SSH and HTTPS. Both are empty for a path."""
    over_ssh = re.fullmatch(r"(?:git\+)?(?:ssh|git)://(?:[^@/]+@)?([\w.-]+)(?::\d+)?/(.+)", remote)
    over_ssh = over_ssh or re.fullmatch(r"(?:[^@/:]+@)?([\w.-]+):(?!//)(.+)", remote)
    if parts := split(remote):
        url, path = f"{parts.scheme}://{parts.netloc}", parts.path
    elif over_ssh:
        # The public forges have these names for SSH over port 443.
        host = re.sub(r"^(?:alt)?ssh\.(?=git(?:hub|lab)\.com$)", "", over_ssh[1].lower())
        url, path = f"https://{host}", over_ssh[2]
    else:
        url = path = ""
    return url, path.strip("/").removesuffix(".git")

"""Fetching from and pushing to a remote. There is no way here to force a push."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from urllib.parse import urlsplit

from bernstein.errors import BernsteinError
from bernstein.git.command import GitError, text
from bernstein.git.repository import Repository
from bernstein.process.command import Completed

Login = Callable[[], Awaitable[tuple[str, str] | None]]
"""A user name and a token."""

# The token travels in the environment, so it is in no command line and no file.
_HELPER = (
    '!f() { test "$1" = get && printf "username=%s\\npassword=%s\\n" '
    '"$BERNSTEIN_GIT_USER" "$BERNSTEIN_GIT_TOKEN"; :; }; f'
)
_PUSH = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")


class Diverged(BernsteinError):
    """The remote's branch has commits that ours lacks."""


async def address_of(repository: Repository, name: str) -> str:
    found = await repository.git.output("config", "--get", f"remote.{name}.url", ok=(0, 1))
    if not found or name.startswith("-"):
        raise BernsteinError(
            f"This repository has no remote {name!r}. Run `git remote add origin URL`, or set forge.remote."
        )
    return found


class Remote:
    """The login is offered only to `site`. Any other address, and SSH, use the user's own set-up."""

    def __init__(
        self, repository: Repository, name: str, site: str, login: Login, redact: Callable[[str], str]
    ) -> None:
        self._repository, self.name, self._login, self._redact = repository, name, login, redact
        self._origin = "{0.scheme}://{0.netloc}".format(urlsplit(site))

    async def fetch(self, branch: str) -> str | None:
        """The branch's tip, or None if the remote has no such branch."""
        if not await self._repository.is_branch_name(branch):
            raise BernsteinError(f"{branch!r} is not a valid name for a branch.")
        copy = f"refs/remotes/{self.name}/{branch}"
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap=")
        try:
            await self._run("fetch", *options, self.name, f"+refs/heads/{branch}:{copy}")
        except GitError as error:
            if "couldn't find remote ref" in error.said:
                return None
            raise
        return await self._repository.resolve(copy)

    async def push(self, commit: str, branch: str) -> bool:
        """False if the branch already had the commit."""
        theirs = await self.fetch(branch)
        if theirs and await self._repository.contains(theirs, commit):
            return False
        if theirs and not await self._repository.contains(commit, theirs):
            raise self._diverged(branch)
        # Hooks are off, and one of them is what would upload these.
        if any((self._repository.common / "lfs/objects").glob("*/*")):
            await self._run("lfs", "push", self.name, commit)
        done = await self._run("push", *_PUSH, self.name, f"{commit}:refs/heads/{branch}", ok=(0, 1))
        if done.code and await self.fetch(branch) != theirs:
            raise self._diverged(branch)
        if done.code:
            raise GitError("push", self._redact(text(done.stderr + done.stdout)))
        return True

    async def check_push(self, commit: str, branch: str) -> None:
        """Raises GitError if the remote takes no pushes from this login. Nothing is sent."""
        await self._run("push", "--dry-run", *_PUSH, self.name, f"{commit}:refs/heads/{branch}")

    async def unpublished(self, commit: str, *, besides: Collection[str]) -> list[str]:
        """What a push would send, oldest first. The remote is asked, since it may have dropped a branch."""
        listing = text((await self._run("ls-remote", "--heads", "--tags", self.name)).stdout)
        tips = {ref: tip for tip, _, ref in (line.partition("\t") for line in listing.splitlines())}

        async def lacking(known: Iterable[str]) -> list[str]:
            lines = "".join(f"{it}\n" for it in (commit, *(f"^{tip}" for tip in known)))
            done = await self._repository.git.run(
                "rev-list", "--reverse", "--topo-order", "--ignore-missing", "--stdin", stdin=lines.encode()
            )
            return [it for it in text(done.stdout).split() if it not in besides]

        found, copies = await lacking(tips.values()), f"refs/remotes/{self.name}/"
        # A branch that others have pushed to since has a tip that we lack, which says nothing until it is fetched.
        while found:
            had_it = await self._repository.git.output(
                "for-each-ref", "--format=%(refname)", "--contains", found[0], copies
            )
            for branch in (it.removeprefix(copies) for it in had_it.split()):
                ref = f"refs/heads/{branch}"
                if ref in tips and not await self._repository.resolve(tips[ref]):
                    tips[ref] = await self.fetch(branch) or tips[ref]
            before, found = found, await lacking(tips.values())
            if found == before:
                break
        return found

    def _diverged(self, branch: str) -> Diverged:
        return Diverged(
            f"{self.name}/{branch} has commits that this work lacks, and nothing is ever force-pushed. "
            "Merge them into your branch, or push to another with `bernstein pr --branch NAME`."
        )

    async def _run(self, *args: str, ok: tuple[int, ...] = (0,)) -> Completed:
        settings, variables = {}, {}
        used = await self._repository.git.output("remote", "get-url", "--push", self.name)
        if used.startswith("http") and (login := await self._login()):
            # The empty value drops the user's helpers for this site, which would otherwise store our token.
            settings = {
                f"credential.{self._origin}.helper": "",
                f"credential.{self._origin}/.helper": _HELPER,
            }
            variables = {"BERNSTEIN_GIT_USER": login[0], "BERNSTEIN_GIT_TOKEN": login[1]}
        try:
            return await self._repository.git.run(*args, settings=settings, env=variables, ok=ok)
        except GitError as error:
            raise GitError(args[0], self._redact(error.said)) from None

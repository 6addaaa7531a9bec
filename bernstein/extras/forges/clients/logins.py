"""Where a forge's token comes from: a variable, a GitHub App, or `gh`."""

import contextlib
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from bernstein.errors import InputError
from bernstein.extras.forges.clients.http import Api, Web, timestamp
from bernstein.extras.forges.clients.sites import Site
from bernstein.process import command

VARIABLES = {"github": ("GH_TOKEN", "GITHUB_TOKEN"), "gitlab": ("GITLAB_TOKEN",), "gitea": ("GITEA_TOKEN",)}
RENEW_SECONDS = 300


def github_api(site: Site) -> str:
    hosted = site.host == "github.com" or site.host.endswith(".ghe.com")
    return f"https://api.{site.host}" if hosted else f"{site.url}/api/v3"


class Login:
    def __init__(self, web: Web, site: Site, environment: Mapping[str, str] | None) -> None:
        """Without an environment it is anonymous, for a site that the user's token may not be meant for."""
        self._web, self._site, self._environment = web, site, environment or {}
        self._is_anonymous = environment is None
        self._token: str | None = None
        self._good_until = 0.0

    @property
    def advice(self) -> str:
        name = VARIABLES[self._site.kind][-1]
        if self._is_anonymous:
            return f"{name} goes only to the repository's own forge, so a ticket at {self._site.host} must be public."
        other = ", run `gh auth login`, or give a GitHub App's credentials" if name == "GITHUB_TOKEN" else ""
        needs = ""
        if (self._from_variable() or "").startswith("github_pat_"):
            needs = (
                " A fine-grained token needs to write Contents, Issues and Pull requests, "
                "and to read Actions and Commit statuses."
            )
        return f"Set {name} to a token that has access to {self._site.repository}{other}.{needs}"

    async def headers(self) -> dict[str, str]:
        token = await self.token()
        return {"Authorization": f"Bearer {token}"} if token else {}

    async def token(self) -> str | None:
        if time.time() >= self._good_until:
            if self._site.kind == "github" and self._environment.get("GITHUB_APP_ID"):
                self._token, self._good_until = await self._from_app()
            else:
                self._token, self._good_until = self._from_variable() or await self._from_gh(), float("inf")
            self._web.tokens.update([self._token] if self._token and len(self._token) >= 8 else [])
        return self._token

    def _from_variable(self) -> str | None:
        site = self._site
        enterprise = site.kind == "github" and site.host != "github.com"
        names = ("GH_ENTERPRISE_TOKEN",) * enterprise + VARIABLES[site.kind]
        return next(filter(None, (self._environment.get(name, "").strip() for name in names)), None)

    async def _from_gh(self) -> str | None:
        program = self._site.kind == "github" and shutil.which("gh", path=self._environment.get("PATH", ""))
        if program:
            with contextlib.suppress(TimeoutError, OSError):
                arguments = [program, "auth", "token", "--hostname", self._site.host]
                done = await command.run(arguments, cwd=Path("/"), env=self._environment, timeout=30)
                return None if done.code else done.stdout.decode(errors="replace").strip() or None
        return None

    async def _from_app(self) -> tuple[str, float]:
        """An installation token for this repository alone. It lasts an hour."""
        proof = self._signed_claim()

        async def as_app() -> dict[str, str]:
            return {"Authorization": f"Bearer {proof}"}

        site, advice = self._site, "Check GITHUB_APP_ID and its key, and install the app on the repository."
        api = Api(self._web, "GitHub", github_api(site), as_app, advice)
        installation = await api.get(f"/repos/{site.repository}/installation", lambda it: int(it["id"]))
        return await api.write(
            "POST",
            f"/app/installations/{installation}/access_tokens",
            {"repositories": [site.repository.rpartition("/")[2]]},
            lambda it: (str(it["token"]), timestamp(it["expires_at"]) - RENEW_SECONDS),
            safe=True,
        )

    def _signed_claim(self) -> str:
        import jwt

        given, now = self._environment.get("GITHUB_APP_PRIVATE_KEY", ""), int(time.time())
        # Dated back a minute, in case our clock is ahead of GitHub's. Ten minutes is the most that it takes.
        claim = {"iat": now - 60, "exp": now + 480, "iss": self._environment["GITHUB_APP_ID"].strip()}
        try:
            key = given.replace("\\n", "\n") if "-----BEGIN" in given else Path(given).read_text()
            return jwt.encode(claim, key, "RS256")
        except (OSError, ValueError, TypeError, AttributeError, jwt.PyJWTError):
            raise InputError(
                "GITHUB_APP_PRIVATE_KEY must be the app's RSA key as PEM, or that file's path."
            ) from None

"""Fetching from and pushing to a remote. There is no way here to force a push."""

from collections.abc import Awaitable, Callable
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
        options = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")
        done = await self._run("push", *options, self.name, f"{commit}:refs/heads/{branch}", ok=(0, 1))
        if done.code and await self.fetch(branch) != theirs:
            raise self._diverged(branch)
        if done.code:
            raise GitError("push", self._redact(text(done.stderr + done.stdout)))
        return True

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

"""Running git so that the user's settings can neither block it nor make it do more than we asked."""

import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from bernstein.errors import BernsteinError, DiskFull
from bernstein.process import command, environment
from bernstein.process.coprocess import Coprocess

TIMEOUT = 600
OLDEST = (2, 38)

_USAGE = 129
_SETTINGS = {
    "core.hooksPath": "/dev/null",
    "core.fsmonitor": "false",
    "core.splitIndex": "false",
    "core.fsyncMethod": "fsync",  # On macOS the default leaves what it syncs in the drive's cache.
    "core.quotePath": "false",
    "core.safecrlf": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
    "log.showSignature": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
    "merge.conflictStyle": "diff3",
    "advice.detachedHead": "false",
    "color.ui": "false",
}
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_REFLOG_ACTION": "bernstein",
    "LANGUAGE": "en",
}


class GitError(BernsteinError):
    def __init__(self, action: str, said: str) -> None:
        self.said = said.strip()
        super().__init__(f"git {action} failed: {self.said[-1000:]}")


class SubmoduleError(GitError):
    """Git tries each clone twice, and says everything both times."""

    def __init__(self, said: str) -> None:
        self.said = said.strip()
        path = re.search(r"(?:Failed to clone|(?<!into )submodule path) '(.*?)'", said)
        first = re.search(r"(?m)(?:(?<=^fatal: )|(?<=^error: )|^ssh: |^.*Permission denied).*", said)
        which = f"The submodule {path[1]}" if path else "A submodule"
        cause = (first[0] if first else self.said)[:300].strip(" .\r")
        BernsteinError.__init__(
            self,
            f"{which} could not be fetched: {cause}. Run `git submodule update --init --recursive` in your "
            "checkout, or set worktree_setup.submodules to false to leave submodules empty.",
        )


def failure(action: str, said: str) -> BernsteinError:
    full = any(
        words in said for words in ("No space left on device", "Disk quota exceeded", "Out of diskspace")
    )
    return DiskFull() if full else GitError(action, said)


def text(data: bytes) -> str:
    return data.decode(errors="replace")


class Git:
    def __init__(self, cwd: Path, inherited: Mapping[str, str]) -> None:
        program = shutil.which("git", path=inherited.get("PATH"))
        if program is None:
            raise BernsteinError("git is not on PATH. Install git 2.38 or later.")
        self.program, self.cwd = program, cwd
        self._environment = environment.for_git(inherited) | _VARIABLES

    async def run(
        self,
        *args: str,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        settings: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        ok: Collection[int] = (0,),
        timeout: float = TIMEOUT,
    ) -> command.Completed:
        variables = self._variables(settings or {}) | dict(env or {})
        try:
            done = await command.run(
                [self.program, *args], cwd=cwd or self.cwd, env=variables, stdin=stdin, timeout=timeout
            )
        except TimeoutError:
            raise GitError(args[0], f"no answer in {timeout:g} s") from None
        if done.code not in ok:
            if done.code == _USAGE:
                await self.check_version()
            raise failure(args[0], text(done.stderr or done.stdout))
        return done

    async def output(self, *args: str, ok: Collection[int] = (0,)) -> str:
        return text((await self.run(*args, ok=ok)).stdout).strip()

    async def check_version(self) -> None:
        version = await self.output("version", ok=(0, _USAGE))
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
            raise BernsteinError(
                f"Bernstein needs git 2.38 or later, and {self.program} is {version}. Upgrade git, or put a newer "
                "one first on PATH: Ubuntu has one in ppa:git-core/ppa, and macOS in Homebrew."
            )

    def coprocess(self, *args: str, settings: Mapping[str, str] | None = None) -> Coprocess:
        return Coprocess([self.program, *args], cwd=self.cwd, env=self._variables(settings or {}))

    def _variables(self, extra: Mapping[str, str]) -> dict[str, str]:
        # Unlike `-c`, these take any key, and a branch's name may hold `=`.
        variables = dict(self._environment)
        count = int(variables.get("GIT_CONFIG_COUNT") or 0)
        for key, value in {**_SETTINGS, **extra}.items():
            variables |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
            count += 1
        return variables | {"GIT_CONFIG_COUNT": str(count)}

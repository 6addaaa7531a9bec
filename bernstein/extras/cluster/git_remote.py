"""The git remote that code travels through. Each job has its own refs there, for as long as it lasts."""

from collections.abc import Mapping

from bernstein.extras.cluster.errors import Unreachable
from bernstein.extras.cluster.messages import JobRequest
from bernstein.extras.cluster.settings import ClusterSettings
from bernstein.git.command import Git, GitError, text

_AUTHOR = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Bernstein"), ("EMAIL", "cluster@bernstein.invalid"))
}
_PUSH = ("push", "--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
# Without these, a connection that has gone quiet holds a job for minutes.
_IMPATIENT = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "60"}


class GitRemote:
    def __init__(
        self, git: Git, cluster: ClusterSettings, job: str, env: Mapping[str, str] | None = None
    ) -> None:
        self._git, self._url, self._env = git, cluster.git_remote, dict(env or {})
        self._refs = f"refs/bernstein/cluster/{cluster.pool}/jobs/{job}"
        self._base = f"refs/bernstein/cluster/{cluster.pool}/base"

    async def tree(self) -> str:
        """The workspace's files, with those that a gate has added."""
        listed = await self._git.run("ls-files", "-z", "--modified", "--others", env=self._env)
        if listed.stdout:
            await self.output("update-index", "--add", "--remove", "-z", "--stdin", stdin=listed.stdout)
        return await self.output("write-tree")

    async def wrap(self, request: JobRequest, tree: str, parent: str | None) -> str:
        """One commit with the request, the files and, through its parent, their history."""
        parents = ("-p", parent) if parent else ()
        return await self.output("commit-tree", "--no-gpg-sign", *parents, tree, stdin=request.encode())

    async def unwrap(self, commit: str) -> JobRequest:
        return JobRequest.decode(
            (await self.output("cat-file", "commit", commit)).partition("\n\n")[2].encode()
        )

    async def send(self, commit: str) -> None:
        await self._reach(*_PUSH, await self._push_url(), f"{commit}:{self._refs}/{commit}")

    async def keep_base(self, commit: str) -> None:
        """This ref stays, so that no job has to send the history again."""
        await self._reach(*_PUSH, self._url, f"+{commit}:{self._base}")

    async def fetch(self, commit: str) -> None:
        await self._reach(*_FETCH, self._url, f"{self._refs}/{commit}")

    async def check(self) -> None:
        await self._reach("ls-remote", self._url, self._base)

    async def clear(self) -> None:
        """With no local ref to match them, pruning removes all of the job's."""
        await self._reach(
            *_PUSH, "--prune", await self._push_url(), f"refs/bernstein/nothing/*:{self._refs}/*"
        )

    async def output(self, *words: str, stdin: bytes = b"") -> str:
        done = await self._git.run(*words, env=self._env | _AUTHOR, settings=_IMPATIENT, stdin=stdin)
        return text(done.stdout).strip()

    async def _push_url(self) -> str:
        """A workspace's git knows the user's remotes by name, but is kept from pushing to them."""
        if "GIT_DIR" in self._env and not {"/", ":"} & set(self._url):
            return await self.output("ls-remote", "--get-url", self._url)
        return self._url

    async def _reach(self, *words: str) -> None:
        try:
            await self.output(*words)
        except GitError as error:
            said = " ".join(error.said.split())[:400].rstrip(".")
            raise Unreachable(f"git {words[0]} failed with cluster.git_remote {self._url}: {said}.") from None

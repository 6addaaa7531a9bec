"""A case's throwaway repository. Commits are built with plumbing, so no link in a tree is ever followed."""

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bernstein.config.model import WorktreeSetup
from bernstein.config.reader.problems import quote
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.measure.evaluation.suites import Case, EvalSuite
from bernstein.extras.measure.throwaway import ThrowawayRepository
from bernstein.git.command import Git, GitError, text
from bernstein.git.repository import edited_tree

_COMMITTER = b"committer Bernstein trial <trial@bernstein.invalid> 946684800 +0000\n"
START = "refs/trial/start"


async def with_full_commits(suite: EvalSuite, environment: Mapping[str, str]) -> EvalSuite:
    """With every commit as a full hash, found before anything is spent."""
    cases = []
    for case in suite.cases:
        if case.repository:
            where = f"The case {quote(case.id)} starts from {case.repository}"
            if not Path(case.repository).is_dir():
                raise InputError(f"{where}, which is not a folder. Clone the repository there.")
            git = Git(Path(case.repository), environment)
            try:
                commit = await git.output("rev-parse", "--verify", f"{case.commit}^{{commit}}")
            except GitError:
                raise InputError(f"{where}, which has no commit {case.commit}. Fetch it.") from None
            case = case.model_copy(update={"commit": commit})
        cases.append(case)
    return replace(suite, cases=tuple(cases))


class CaseRepository(ThrowawayRepository):
    def __init__(self, path: Path, case: Case, environment: Mapping[str, str]) -> None:
        super().__init__(path, environment)
        self._case = case

    async def build(self, setup: WorktreeSetup, *, check_out: bool) -> None:
        """Only the one commit is fetched: the history around it may hold the answer."""
        case, git = self._case, self.git
        await self.create(case.commit)
        if case.repository and case.commit:
            fetch = ("fetch", "--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head", "--")
            await git.run(*fetch, case.repository, case.commit, settings={"protocol.version": "2"})
        await self._with_files(case.commit, case.start, START)
        if check_out:
            await self.check_out(START)
        self.copy_files(Path(case.repository) if case.repository else None, setup)

    async def reference(self) -> str:
        patched = await self.with_patch(START, self._case.reference_patch, "reference_patch")
        return await self._with_files(patched, self._case.reference) if self._case.reference else patched

    async def with_hidden_tests(self, commit: str) -> str:
        """They replace whatever the commit has at their paths."""
        if patch := self._case.hidden_patch:
            tests = await self.with_patch(START, patch, "hidden_patch")
            changed = await self.git.run("diff-tree", "-r", "-z", "--no-renames", START, tests)
            fields = changed.stdout.split(b"\0")[:-1]
            entries = b"".join(
                b"%s %s\t%s\0" % (*about.split()[1:4:2], path)
                for about, path in zip(fields[::2], fields[1::2], strict=True)
            )
            commit = await self._through_index(commit, ("update-index", "-z", "--index-info"), entries)
        return await self._with_files(commit, self._case.hidden)

    async def with_patch(self, commit: str, patch: str, name: str) -> str:
        if not patch.strip():
            return commit
        whole = patch if patch.endswith("\n") else patch + "\n"
        # YAML's `|` drops the blank line that ends a binary patch.
        whole += "\n" * ("\nGIT binary patch\n" in patch)
        try:
            return await self._through_index(
                commit, ("apply", "--cached", "--whitespace=nowarn"), whole.encode()
            )
        except GitError as error:
            raise BernsteinError(f"its {name} does not apply: {' '.join(error.said.split())[:300]}") from None

    async def patch(self, old: str, new: str) -> str:
        return await exact_patch(self.git, old, new)

    async def _through_index(self, commit: str, command: tuple[str, ...], given: bytes) -> str:
        tree = await edited_tree(self.git, commit, *command, stdin=given)
        return await self.git.output("commit-tree", "--no-gpg-sign", "-p", commit, "-m", "Change", tree)

    async def _with_files(
        self, commit: str | None, files: Mapping[str, str], ref: str = "refs/trial/x"
    ) -> str:
        stream = [b"commit %s\nmark :1\n%sdata 6\nStart\n" % (ref.encode(), _COMMITTER)]
        stream += [b"from %s^0\n" % commit.encode()] if commit else []
        for path, content in files.items():
            mode, data = b"100755" if content.startswith("#!") else b"100644", content.encode()
            name = path.replace("\\", "\\\\").replace('"', '\\"').encode()
            stream.append(b'M %s inline "%s"\ndata %d\n%s\n' % (mode, name, len(data), data))
        done = await self.git.run(
            "fast-import", "--quiet", "--force", stdin=b"".join(stream) + b"\nget-mark :1\n"
        )
        return text(done.stdout).strip()


async def exact_patch(git: Git, old: str, new: str) -> str:
    """Text that gives back the very bytes. If a file is not UTF-8, all go as binary."""
    diff = ("diff-tree", "-r", "-p", "--binary", "--no-ext-diff", "--no-textconv", "--no-renames", old, new)
    with suppress(UnicodeDecodeError):
        return (await git.run(*diff)).stdout.decode()
    with tempfile.NamedTemporaryFile(buffering=0) as attributes:
        attributes.write(b"* -diff\n")
        settings = {"core.attributesFile": attributes.name, "core.quotePath": "true"}
        return text((await git.run(*diff, settings=settings)).stdout)

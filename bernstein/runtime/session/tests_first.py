"""A tester's tests: showing that they fail on the target, and keeping them as written in the author's work."""

from dataclasses import replace

from bernstein.core.landing import PendingChange
from bernstein.core.proof import failure_of
from bernstein.core.values import Failure, FailureKind, Purpose, Work
from bernstein.gates.files import belongs_to_tests
from bernstein.runtime.candidates import build
from bernstein.runtime.context import Context
from bernstein.runtime.gate_runner import GateRequest, judge_tests
from bernstein.runtime.new_gates import GatesAt
from bernstein.runtime.ports import Repository
from bernstein.runtime.session.prompt import SessionInput

_NO_TESTS = Failure(
    FailureKind.NO_CHANGE,
    "its tester wrote no file of tests",
    "Only files that the project's conventions mark as tests are kept, such as those in a `tests` folder.",
)


async def written_paths(repository: Repository, work: Work) -> list[str]:
    return [it.path for it in await repository.diff(work.base, work.commit) if it.status != "deleted"]


async def try_tests(context: Context, given: SessionInput, work: Work) -> tuple[Work | None, Failure | None]:
    """Only the tests are kept of a tester's work, since the author could not alter the rest either."""
    repository = context.world.repository
    if not (paths := list(filter(belongs_to_tests, await written_paths(repository, work)))):
        return None, _NO_TESTS
    work = await _with_tree(repository, work, await repository.with_files_from(work.commit, work.base, paths))
    change, gates = (
        PendingChange(0, given.task, work),
        await context.read_run(lambda run: GatesAt(run.gates, run.base)),
    )
    built = await build(context, change, work.base, gates)
    if isinstance(built, Failure):
        return work, built
    objections, failed = await judge_tests(
        GateRequest(change, built, work.base, work.base, gates.specs), context
    )
    if failure := failure_of(objections):
        return work, failure
    return work, None if failed else Failure(FailureKind.GATE, "its tests do not fail on the target")


async def with_tests(repository: Repository, given: SessionInput, work: Work, dispute: str) -> Work | Failure:
    """The author's work with the tester's files put back, unless it disputes them."""
    tests, earlier = given.tests, given.turn.work
    if tests is None or not await repository.is_whole(tests):
        return work
    merged = await repository.combine(work.base, tests)
    paths = [path for path in await written_paths(repository, tests) if path not in merged.conflicts]
    restored = await repository.with_files_from(merged.tree, work.commit, paths) if paths else None
    is_altered = restored not in (None, await repository.tree_of(work.commit))
    if given.turn.purpose is Purpose.RESOLVE and earlier:
        dispute = dispute or earlier.dispute
    elif dispute and not is_altered:
        return Failure(FailureKind.QUESTION, f"the agent disputes a test that it was given: {dispute}")
    if dispute and is_altered:
        return replace(work, dispute=dispute)
    # A file that had to be merged by hand is no longer the tester's alone.
    work = replace(work, holds_tests=not merged.conflicts)
    return await _with_tree(repository, work, restored) if restored else work


async def _with_tree(repository: Repository, work: Work, tree: str) -> Work:
    if tree == await repository.tree_of(work.commit):
        return work
    commit = await repository.commit(tree, work.base, "Work in progress\n")
    if work.ref:
        await repository.set_ref(work.ref, commit)
    return replace(work, commit=commit)

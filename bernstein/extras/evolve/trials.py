"""One case of an evaluation, run by this Bernstein or by the code of a commit."""

import contextlib
import pickle
import sys
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from pathlib import Path

import anyio

from bernstein.api.orchestrator import Orchestrator
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.measure.evaluation.experiments import Experiment
from bernstein.extras.measure.evaluation.results import Trial, open_results
from bernstein.extras.measure.evaluation.suites import Case, EvalSuite
from bernstein.extras.measure.evaluation.trials import evaluate, to_do
from bernstein.extras.measure.spending import Spending
from bernstein.extras.measure.throwaway import ThrowawayRepository, scratch
from bernstein.git.repository import Repository
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project

_CHILD = f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import main; main()"


class CaseWithSkills(Case):
    """Skills are part of what is compared, so the case stays the same one whichever it starts with."""

    plain: str

    @property
    def fingerprint(self) -> str:
        return self.plain


def with_skills(suite: EvalSuite, skills: Mapping[str, str]) -> EvalSuite:
    cases = (
        CaseWithSkills.model_validate(dict(it) | {"start": {**it.start, **skills}, "plain": it.fingerprint})
        for it in suite.cases
    )
    return replace(suite, cases=tuple(cases))


class _Unscored:
    reason: str | None = None

    def scored(self, trial: Trial) -> None: ...
    def warned(self, message: str) -> None: ...

    def unscored(self, case: str, reason: str) -> None:
        self.reason = reason


async def run_here(project: Project, experiment: Experiment, file: Path) -> str | None:
    """Goes on from the results file. Returns why something was not scored."""
    listener, environment = _Unscored(), project.environment
    file.parent.mkdir(parents=True, exist_ok=True)
    with open_results(file, experiment.heading(Redactor(environment))) as results_file:
        experiment.check(results_file.results)
        subject = f"evolve-{file.parent.name}-{file.stem}"  # such as evolve-1-drafting
        halt = await evaluate(
            experiment, results_file, listener, environment, Spending(project, "evolve", subject)
        )
        return halt or (listener.reason if to_do(experiment, results_file.results) else None)


@contextlib.asynccontextmanager
async def code_of(repository: Repository, commit: str, environment: Mapping[str, str]) -> AsyncIterator[Path]:
    with scratch("bernstein-evolve-") as folder:
        copy = ThrowawayRepository(folder / "code", environment)
        await copy.create(commit)
        copy.share_objects(repository.common)
        await copy.check_out(commit)
        yield copy.path


async def run_with(code: Path, project: Project, experiment: Experiment, file: Path) -> str | None:
    """As `run_here`, in a process that imports Bernstein from that folder. Raises InputError if that fails."""
    job, said = code.with_name("job"), code.with_name("said")
    job.write_bytes(pickle.dumps((project.repository.root, experiment, file)))
    command = [sys.executable, "-P", "-c", _CHILD, str(code), str(job)]
    with said.open("wb") as output:
        child = await anyio.open_process(
            command, stdout=output, stderr=output, env=project.environment, start_new_session=True
        )
        try:
            await child.wait()
        finally:
            with anyio.CancelScope(shield=True):
                await child.aclose()  # It stops its run once its input ends, as it does if we are killed.
    last_line = said.read_text(errors="replace").strip().rpartition("\n")[2]
    if child.returncode not in (0, 3):
        raise InputError(f"Its code failed: {last_line}")
    return last_line if child.returncode else None


def main() -> None:
    """The other side of `run_with`."""
    root, experiment, file = pickle.loads(Path(sys.argv[2]).read_bytes())
    halt: str | None = "it was interrupted"

    async def work() -> None:
        nonlocal halt

        async def stop_with_parent() -> None:
            await anyio.wait_readable(0)
            group.cancel_scope.cancel()

        async with anyio.create_task_group() as group:
            group.start_soon(stop_with_parent)
            try:
                async with Orchestrator(root) as orchestrator:
                    halt = await orchestrator.extension("evolve").run_here(experiment, file)
            except BernsteinError as error:
                halt = str(error)
            group.cancel_scope.cancel()

    anyio.run(work)
    sys.stderr.write(" ".join((halt or "").split()))
    sys.exit(3 if halt else 0)

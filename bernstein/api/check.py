"""Running the gates on files that have not been committed: `bernstein check`."""

import tempfile
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from bernstein.config.model import GateSpec, Overrides, QualityGates
from bernstein.core.values import slug
from bernstein.core.verdicts import SHOWN_OF_EACH_GATE, GateResult, GateStatus
from bernstein.folders import remove_folder
from bernstein.gates.catalog import CHECK_VARIABLE, can_be_checked
from bernstein.gates.command import CommandGate
from bernstein.gates.contract import Candidate, Edits, ShellResult
from bernstein.gates.signals import CommandSignal
from bernstein.git.repository import Repository
from bernstein.git.uncommitted import snapshot
from bernstein.process import command
from bernstein.runtime.gate_trial import fail_as_altered
from bernstein.runtime.preflight.gates import StoredTree, gates_at, run_in_workspace
from bernstein.runtime.project import Project
from bernstein.text import clip
from bernstein.workspaces.pool import Altered

Shell = Callable[[str, float], Awaitable[ShellResult]]
OnResult = Callable[[GateSpec, GateResult, Path | None], None]
"""The path has the gate's whole output, if the result has only part of it."""


class _Files(StoredTree):
    def __init__(self, repository: Repository, commit: str | None, shell: Shell) -> None:
        super().__init__(repository, commit)
        self._shell = shell

    async def shell(self, command: str, *, timeout: float, edits: Edits | None = None) -> ShellResult:
        return await self._shell(command, timeout)


async def check(path: Path, environment: Mapping[str, str], report: OnResult) -> list[GateResult]:
    """For an agent, its run's gates, in place. For the user, the project's, on a copy as a run would make it."""
    repository = await Repository.discover(path, environment)
    try:
        if CHECK_VARIABLE in environment:
            return await _in_place(repository, environment, report)
        return await _in_a_workspace(Project(repository, environment), report)
    finally:
        repository.close()


async def _in_place(
    repository: Repository, environment: Mapping[str, str], report: OnResult
) -> list[GateResult]:
    specs = TypeAdapter(list[GateSpec]).validate_json(environment[CHECK_VARIABLE])
    variables = {name: value for name, value in environment.items() if name != CHECK_VARIABLE}

    async def shell(line: str, timeout: float) -> ShellResult:
        try:
            argv = ["/bin/sh", "-c", f"exec 2>&1\n{line}"]
            done = await command.run(argv, cwd=repository.root, env=variables, timeout=timeout)
        except TimeoutError:
            return ShellResult(None, "")
        return ShellResult(done.code, done.stdout.decode(errors="replace"))

    files = _Files(repository, await repository.resolve("HEAD"), shell)
    results = []
    for spec in specs:
        gate = CommandSignal if spec.name == "signal" else CommandGate
        result = await gate(spec, QualityGates()).run(Candidate(files, files, ()))
        results.append(_show(spec, result, report, Path(environment.get("TMPDIR") or tempfile.gettempdir())))
    return results


async def _in_a_workspace(project: Project, report: OnResult) -> list[GateResult]:
    repository, settings = project.repository, project.config().settings
    await project.probe_job_host(settings, Overrides())
    await repository.prepare_to_commit()
    _, tree = await snapshot(repository)
    head = await repository.resolve("HEAD")
    commit = await repository.objects.commit(tree, head, "Uncommitted work\n")
    pool = project.workspaces(settings)
    gates, _ = await gates_at(project, settings, pool, commit)

    async def run(spec: GateSpec, at: str) -> GateResult:
        altered: list[Altered] = []

        async def shell(line: str, timeout: float) -> ShellResult:
            result, changes = await run_in_workspace(project, settings, pool, at, line, timeout)
            altered.extend(filter(None, [changes]))
            return result

        files = _Files(repository, at, shell)
        result = await CommandGate(spec, settings.quality_gates).run(Candidate(files, files, ()))
        return fail_as_altered(altered.pop(), result) if altered else result

    async def fails_at_head(spec: GateSpec) -> bool:
        if head is None:
            return False
        is_same = tree == await repository.resolve(f"{head}^{{tree}}")
        return is_same or (await run(spec, head)).status is GateStatus.FAILED

    results, logs = [], pool.folder / ".check"
    remove_folder(logs)
    for spec in filter(can_be_checked, gates):
        result = await run(spec, commit)
        if spec.optional_if_red and result.status is GateStatus.FAILED and await fails_at_head(spec):
            spec = spec.model_copy(update={"required": False})
        results.append(_show(spec, result, report, logs))
    return results


def _show(spec: GateSpec, result: GateResult, report: OnResult, logs: Path) -> GateResult:
    """An optional gate holds nothing up, so its summary is enough."""
    shown, log = clip(result.output, SHOWN_OF_EACH_GATE) if spec.required else "", None
    if shown != result.output and result.status not in (GateStatus.PASSED, GateStatus.SKIPPED):
        logs.mkdir(exist_ok=True)
        descriptor, log = tempfile.mkstemp(".log", f"{slug(spec.name)}-", logs)
        with open(descriptor, "w", errors="replace") as file:
            file.write(result.output)
    result = replace(result, required=spec.required, output=shown)
    report(spec, result, Path(log) if log else None)
    return result

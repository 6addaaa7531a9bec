"""Puts together the gates that one landing must pass."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

import anyio

from bernstein import plugins
from bernstein.config.model import Condition, GateSpec, QualityGates
from bernstein.core.verdicts import Diff, GateResult, GateStatus
from bernstein.environments.contract import SetupFailed
from bernstein.errors import DiskFull, InputError
from bernstein.gates.catalog import HOOKS, PLUGIN_GROUP, kind_of
from bernstein.gates.checks.check import BuiltInCheck, Search, Waivers
from bernstein.gates.checks.conflict_markers import conflict_markers
from bernstein.gates.checks.file_rules import large_files, protected_paths
from bernstein.gates.checks.pii import personal_data
from bernstein.gates.checks.secrets import secrets
from bernstein.gates.checks.weakened_tests import weakened_tests
from bernstein.gates.command import CommandGate, HooksGate
from bernstein.gates.contract import Candidate, GatePlugin
from bernstein.gates.coverage import CoverageGate
from bernstein.gates.files import belongs_to_tests, declares_dependencies
from bernstein.gates.mutation import MutationCommand, PythonMutation
from bernstein.gates.signals import Offered, signal_gates
from bernstein.plan.model import Task
from bernstein_actors import ActorDied

_CONDITIONS: dict[Condition, Callable[[str], bool]] = {
    "any_changed": lambda path: True,
    "python_changed": lambda path: path.endswith((".py", ".pyi")),
    "tests_changed": belongs_to_tests,
    "deps_changed": declares_dependencies,
}


def applies(spec: GateSpec, diff: Diff) -> bool:
    """Whether the change meets the gate's condition."""
    if spec.condition == "always":
        return True
    paths = (path for change in diff for path in (change.path, change.old_path) if path)
    return any(map(_CONDITIONS[spec.condition], paths))


def gates_for(
    specs: Sequence[GateSpec],
    config: QualityGates,
    tasks: Sequence[Task],
    waived: Collection[str] = (),
    *,
    message: str = "",
    offered: Offered | None = None,
) -> list[GatePlugin]:
    """The built-in checks, the tasks' signals, and a gate for each spec.

    The first task is the one that is landing. Pass every spec of the run, whether or not it `applies`:
    the scripts of all of them are protected. `message` is the commit's.
    """
    commands = [spec.command for spec in specs if spec.command]
    # Husky's hooks only call the scripts of the same names in the folder above.
    commands += [command.replace("/_/", "/") for command in commands if "/_/" in command]
    searches: dict[str, Search] = {
        "secrets": secrets,
        "pii": partial(personal_data, config),
        "large_files": partial(large_files, config),
        "conflict_markers": conflict_markers,
        "protected_paths": partial(protected_paths, config, commands, tasks),
        "weakened_tests": weakened_tests,
    }
    if not config.pii_scan:
        del searches["pii"]
    checks = [
        BuiltInCheck(GateSpec(name=name, timeout_s=None), search, Waivers(config.allow, waived))
        for name, search in searches.items()
    ]
    return [
        *checks,
        *signal_gates(tasks, config, offered),
        *(_gate(spec, specs, config, message) for spec in specs),
    ]


def _gate(spec: GateSpec, specs: Sequence[GateSpec], config: QualityGates, message: str) -> GatePlugin:
    kind = kind_of(spec)
    if spec.name == HOOKS:
        return HooksGate(spec, config, message)
    if kind == "mutation_testing":
        return MutationCommand(spec, config) if spec.command else PythonMutation(spec, config, _tests(specs))
    if not spec.command:
        return _ThirdPartyGate(spec, config)
    return CoverageGate(spec, config) if kind == "coverage_delta" else CommandGate(spec, config)


def _tests(specs: Sequence[GateSpec]) -> str:
    """The command that runs the Python tests."""
    tests = [spec for spec in specs if kind_of(spec) == "tests"]
    python = [spec for spec in tests if spec.name.startswith("tests:python")] or tests
    return " && ".join(f"(\n{spec.command}\n)" for spec in python) or "false"


class _ThirdPartyGate:
    """Our own gates keep their time and never raise. A plugin that does either has not judged anything."""

    def __init__(self, spec: GateSpec, config: QualityGates) -> None:
        factory = _plugin(spec.name)
        try:
            self._plugin = factory(spec, config)
            self.spec, self.judges = self._plugin.spec, self._plugin.judges
        except Exception as error:
            raise plugins.BrokenPlugin(PLUGIN_GROUP, spec.name, error) from error
        self._timeout = self.spec.timeout_s or config.timeout_s

    async def run(self, candidate: Candidate) -> GateResult:
        try:
            with anyio.fail_after(self._timeout):
                return await self._plugin.run(candidate)
        except (SetupFailed, DiskFull, ActorDied):
            raise
        except Exception as error:
            return GateResult(self.spec.name, GateStatus.COULD_NOT_RUN, f"the plugin raised {error!r}")


@cache
def _plugin(name: str) -> Callable[[GateSpec, QualityGates], GatePlugin]:
    factory: Callable[[GateSpec, QualityGates], GatePlugin] | None = plugins.load(PLUGIN_GROUP, name)
    if factory is None:
        raise InputError(f"The gate '{name}' has no command, and no plugin of that name is installed.")
    return factory

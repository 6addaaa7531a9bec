"""Files that an agent must not change: Bernstein's own, those the user names, and what gates rest on."""

from collections.abc import Sequence

from bernstein.config.model import QualityGates
from bernstein.core.paths import matches_any
from bernstein.gates.checks.check import Objection, whole_change
from bernstein.gates.checks.gate_scripts import changed_scripts
from bernstein.gates.checks.loosened_settings import loosened_settings
from bernstein.gates.contract import Candidate
from bernstein.plan.model import UNTRUSTED, Task

_ALWAYS = ("bernstein.yaml", "bernstein.yml", ".sdd")
# Once pushed, these run with the forge's secrets before anyone has read them.
_CI = (".github/workflows", ".github/actions", ".gitea/workflows", ".gitlab-ci.yml")


async def protected_paths(
    config: QualityGates, commands: Sequence[str], tasks: Sequence[Task], candidate: Candidate
) -> list[Objection]:
    protected = (*config.protected_paths, *(_CI if tasks and tasks[0].trust in UNTRUSTED else ()))
    objections = [
        Objection(path, "this path is protected; leave it as it was", whole_change(change))
        for change in candidate.diff
        for path in dict.fromkeys((change.path, change.old_path))
        # On macOS, another spelling's capitals name the same file.
        if path and (path.partition("/")[0].lower() in _ALWAYS or matches_any(protected, path))
    ]
    signals = [signal.value for task in tasks for signal in task.signals if signal.type == "test_passes"]
    weakening = [*await changed_scripts(commands, signals, candidate), *await loosened_settings(candidate)]
    owned = tasks[0].files if tasks else ()
    return objections + [objection for objection in weakening if not matches_any(owned, objection.path)]

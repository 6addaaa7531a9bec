"""Files that must not land: those that are too large, and changes to those that are protected."""

from collections.abc import Sequence
from dataclasses import replace

from bernstein.config.model import QualityGates
from bernstein.core.paths import matches_any
from bernstein.core.verdicts import Needs
from bernstein.gates.checks.check import Objection, whole_change
from bernstein.gates.checks.gate_scripts import changed_scripts
from bernstein.gates.checks.loosened_settings import loosened_settings
from bernstein.gates.contract import Candidate
from bernstein.plan.model import UNTRUSTED, Task

_ALWAYS = ("bernstein.yaml", "bernstein.yml", ".sdd")
# Once pushed, these run with the forge's secrets before anyone has read them.
_CI = (
    *(f".{forge}/{kind}" for forge in ("github", "gitea", "forgejo") for kind in ("workflows", "actions")),
    *(".gitlab-ci.yml", "**/*.gitlab-ci.yml", ".gitlab/ci", ".circleci", ".travis.yml", ".buildkite"),
    *(".woodpecker*", ".drone.*", ".cirrus.*", ".semaphore", ".teamcity", ".tekton", "**/Jenkinsfile*"),
    *("azure-pipelines*", ".azure-pipelines*", "appveyor.yml", ".appveyor.yml", "bitbucket-pipelines.yml"),
    *("cloudbuild.*", "buildspec.y*ml"),
)


async def protected_paths(
    config: QualityGates, commands: Sequence[str], tasks: Sequence[Task], candidate: Candidate
) -> list[Objection]:
    is_untrusted = bool(tasks) and tasks[0].trust in UNTRUSTED
    protected = (*config.protected_paths, *(_CI if is_untrusted else ()))
    objections = [
        Objection(path, "this path is protected", whole_change(change))
        for change in candidate.diff
        for path in dict.fromkeys((change.path, change.old_path))
        # On macOS, another spelling's capitals name the same file.
        if path and (path.partition("/")[0].lower() in _ALWAYS or matches_any(protected, path))
    ]
    signals = [signal.value for task in tasks for signal in task.signals if signal.type == "test_passes"]
    weakening = [*await changed_scripts(commands, signals, candidate), *await loosened_settings(candidate)]
    owned = tasks[0].files if tasks else ()
    # A reviewer accepts what the task asks for, and a stranger's task may ask for anything.
    needs: Needs = "user" if is_untrusted else "judgement"
    return objections + [replace(it, needs=needs) for it in weakening if not matches_any(owned, it.path)]


_MEGABYTE = 1024 * 1024


async def large_files(config: QualityGates, candidate: Candidate) -> list[Objection]:
    limit = config.max_file_mb * _MEGABYTE
    return [
        Objection(
            change.path,
            f"{change.size / _MEGABYTE:.3g} MB is over quality_gates.max_file_mb ({config.max_file_mb:g})",
            evidence=str(change.size // _MEGABYTE),
            needs="judgement",
        )
        for change in candidate.diff
        # A file that was already too large may be edited or moved, but not grow by the limit again.
        if change.size > limit and (change.old_size <= limit or change.size - change.old_size > limit)
    ]

"""Scripted agents: a few lines of `sh` that sleep and write a file, and go wrong where the seed says."""

import random
import shlex
from pathlib import Path

from bernstein.config.model import GateSpec, GenericAgent, QualityGates, Settings, Timeouts, WorktreeSetup
from bernstein.core.values import slug
from bernstein.extras.measure.bench.workloads import LONGEST_TASK_SECONDS, Script
from bernstein.plan.model import Plan, Task

RESOLVER_SHARE = 0.25
MOST_FAILURES = 50

# The rest would bring in real agents, reviewers or people, or ask for work that a script does not do.
_SHAPE = ("id", "title", "depends_on", "priority", "scope", "estimated_minutes", "files", "alone", "done")
_BROKEN = "bernstein-bench/broken"
_AGENT = f"""
[ -d bernstein-bench ] || mkdir bernstein-bench
[ -z "$contends" ] || echo "$name $BERNSTEIN_ATTEMPT $BERNSTEIN_ROLE" >bernstein-bench/shared
[ "$BERNSTEIN_ROLE" != resolver ] || exec sleep "$resolving"
sleep "$seconds"
[ ! -e {_BROKEN} ] || rm {_BROKEN}
echo "$BERNSTEIN_RUN_ID $BERNSTEIN_ATTEMPT" >"bernstein-bench/$name.done"
case " $crashes " in *" $BERNSTEIN_ATTEMPT "*) echo "A scripted crash." >&2; exit 1 ;; esac
case " $breaks " in *" $BERNSTEIN_ATTEMPT "*) : >{_BROKEN} ;; esac
"""


def scripted_plan(plan: Plan) -> Plan:
    tasks = (Task.model_construct(**{key: getattr(task, key) for key in _SHAPE}) for task in plan.tasks)
    return Plan(name=plan.name, tasks=tuple(tasks))


def write_agents(folder: Path, script: Script, repeat: int) -> Settings:
    """A repeat meets the same luck at every number of agents."""
    folder.mkdir()
    most_failures = 0
    for task, seconds in script.seconds.items():
        luck = random.Random(f"{script.seed} {repeat} {task}")
        contends = luck.random() < script.conflict_rate
        failing: tuple[list[str], list[str]] = [], []
        for attempt in range(1, MOST_FAILURES + 1):
            if luck.random() >= script.failure_rate:
                break
            failing[luck.random() < 0.5].append(str(attempt))
            most_failures = max(most_failures, attempt)
        values = {
            "name": slug(task),
            "seconds": f"{seconds:.4f}",
            "resolving": f"{seconds * RESOLVER_SHARE:.4f}",
            "contends": "yes" if contends else "",
            "crashes": " ".join(failing[0]),
            "breaks": " ".join(failing[1]),
        }
        (folder / slug(task)).write_text(" ".join(f"{key}='{it}'" for key, it in values.items()) + _AGENT)

    awkward = (
        f"{shlex.quote(task)}) name={slug(task)} ;;\n" for task in script.seconds if slug(task) != task
    )
    (folder / ".agent").write_text(
        f'name=$BERNSTEIN_TASK_ID\ncase "$name" in\n{"".join(awkward)}*) ;; esac\n'
        f'. {shlex.quote(str(folder))}/"$name"\n',
        encoding="utf-8",
    )
    return _settings(f". {shlex.quote(str(folder / '.agent'))}", script.gate, most_failures)


def _settings(command: str, gate: str | None, retries: int) -> Settings:
    pipeline = [GateSpec(name="scripted", command=f"test ! -e {_BROKEN}")]
    pipeline += [GateSpec(name="custom", command=gate)] if gate else []
    ample = 2.0 * LONGEST_TASK_SECONDS
    return Settings(
        cli="generic",
        generic=GenericAgent(command=command),
        max_retries=retries,
        max_stray_files=0,
        adaptive_parallelism=False,
        timeouts=Timeouts(small=ample, medium=ample, large=ample, hardest=ample, idle=ample),
        quality_gates=QualityGates(
            lint=False, type_check=False, tests=False, build=False, pipeline=tuple(pipeline)
        ),
        worktree_setup=WorktreeSetup(submodules=False, lfs=False),
    )

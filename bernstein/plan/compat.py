"""Plans that were written for the original Bernstein, or by another tool. `upgrade` turns them into ours.

Their other names for our keys, and their keys that we do not act on, are listed here too.
"""

from functools import partial

from bernstein.config.fields import parse_switch
from bernstein.config.reader.node import INVALID, Node
from bernstein.config.reader.parse import check_version
from bernstein.config.reader.problems import Problems, quote
from bernstein.config.reader.syntax import ignored, refused
from bernstein.plan.repos import Repositories

_PARALLEL = ("parallel_safe", "parallel")
UPGRADED_STEP_KEYS = (*_PARALLEL, "artifact_spec")
_REPOSITORY_KEYS = ("repo", "depends_on_repo")


def upgrade(document: Node, problems: Problems, *, several_repos: bool) -> tuple[Node, Repositories]:
    """The plan as a mapping whose stages and steps are lists of mappings, and its repositories."""
    check_version(document := _as_mapping(document), problems)
    taken, rest = document.split("repos", "stages", "steps", "tasks")
    repos = Repositories(taken.pop("repos", None), problems, may_be_several=several_repos)
    for key, node in taken.items():
        if key == "stages":
            upgrade_stage = partial(_stage, repos=repos)
            stages = [it.read(upgrade_stage, problems) for it in _as_list(node, "name")]
            rest[key] = node.with_value([it for it in stages if it is not INVALID])
        else:
            rest[key] = _steps(node, problems, repos, alone=key == "tasks" and _is_task_list(node))
    return document.with_value(rest), repos


def upgrade_step(
    step: Node,
    problems: Problems,
    repos: Repositories | None = None,
    *,
    repo: Node | None = None,
    alone: bool = False,
) -> Node:
    """`repo` and `alone` are the defaults."""
    step = step.under("title") if isinstance(step.value, str) else step
    taken, rest = step.split(*UPGRADED_STEP_KEYS, *_REPOSITORY_KEYS)
    rest |= {"repo": repo} if repo else {}
    for key in (it for it in _REPOSITORY_KEYS if it in taken):
        if name := taken[key].read((repos or Repositories(None, problems)).named, problems, None):
            rest[key] = name
    _check_artifact(taken.get("artifact_spec"), problems)
    marks = [(taken[key], False) for key in _PARALLEL if key in taken]
    if marks or alone:
        said, rest = step.with_value(rest).split("alone")
        marks += [(it, True) for it in said.values()]
        switches = [(mark.read(_switch, problems), means) for mark, means in marks]
        answers = {on is means for on, means in switches if on is not INVALID}
        if len(answers) > 1:
            problems.error(step.line, "`alone` and `parallel_safe` contradict each other.", "Keep one.")
        rest["alone"] = step.with_value(str(all(answers)))
    return step.with_value(rest)


def _switch(node: Node, problems: Problems) -> bool:
    return parse_switch(node.text())


def _stage(stage: Node, problems: Problems, repos: Repositories) -> Node:
    taken, rest = stage.split("repo", "steps", "tasks")
    repo = taken.pop("repo").read(repos.named, problems, None) if "repo" in taken else None
    return stage.with_value(rest | {key: _steps(it, problems, repos, repo=repo) for key, it in taken.items()})


def _steps(
    node: Node, problems: Problems, repos: Repositories, *, repo: Node | None = None, alone: bool = False
) -> Node:
    read = partial(upgrade_step, repos=repos, repo=repo, alone=alone)
    steps = [it.read(read, problems) for it in _as_list(node, "id")]
    return node.with_value([it for it in steps if it is not INVALID])


def _as_mapping(root: Node) -> Node:
    """A plan may be just its list of stages or steps, or sit under a `plan` key."""
    if isinstance(root.value, list):
        staged = any(item.get("steps") or item.get("tasks") for item in root.value)
        return root.under("stages" if staged else "steps")
    inner = root.get("plan")
    if inner and isinstance(inner.value, dict) and len(root.entries()) == 1:
        return inner
    return root


def _as_list(node: Node, name_key: str) -> list[Node]:
    """The items of a list, or of a mapping from their names to the rest of them."""
    if not isinstance(node.value, dict) or not all(isinstance(v.value, dict) for v in node.value.values()):
        return node.items()
    return [
        item.with_value({name_key: item.with_value(name)} | item.entries())
        for name, item in node.value.items()
    ]


def _is_task_list(tasks: Node) -> bool:
    """The YAML twin of a Markdown task list, where a task runs alone unless it is marked."""
    items = tasks.items()
    if any(item.get("parallel_safe") or item.get("parallel") for item in items):
        return True
    titles = ("title", "name", "goal", "instruction")
    return all(
        item.get("id") and item.get("description") and not any(map(item.get, titles)) for item in items
    )


def _check_artifact(spec: Node | None, problems: Problems) -> None:
    if spec is None or not spec.value:
        return
    kind = spec.get("kind") or spec
    if kind.word != "code_diff":
        cause = f"The artifact kind {quote(kind.word)} cannot be honoured: tasks here produce commits."
        problems.error(kind.line, cause, "Ask for the file in the step, and add a `path_exists` signal.")
    elif (criteria := spec.get("criteria")) and criteria.value:
        problems.error(criteria.line, "'criteria' cannot be honoured.", "Use `completion_signals`.")


_IN_SETTINGS = refused("It belongs in bernstein.yaml.", harmless=())
_FOR_SETTINGS = dict.fromkeys(
    ("quality_gates", "gates", "model_policy", "sandbox", "permissions", "network", "approvals"), _IN_SETTINGS
)
_NO_OWN_BUDGET = refused("Set `budget` for the plan, or `task_budget` in bernstein.yaml.")
_DEPENDS_ON = dict.fromkeys(("needs", "after", "dependencies", "depends", "deps"), "depends_on")

STEP_ALIASES = {
    **_DEPENDS_ON,
    **dict.fromkeys(("completion_signals", "janitor_signals"), "signals"),
    **dict.fromkeys(("owned_files", "affected_paths"), "files"),
    **dict.fromkeys(("instructions", "prompt"), "instruction"),
    "adapter": "cli",
    "story_id": "story",
}
STAGE_ALIASES = {**_DEPENDS_ON, "id": "name", "tasks": "steps"}
UNSUPPORTED_IN_STEP = {
    "mode": ignored("Every task runs as one agent session."),
    "phases": ignored("Write each phase as its own step."),
    "attachments": ignored("List the files under `context_files`."),
    **dict.fromkeys(("tags", "metadata", "task_type", "parent_task_id"), ignored()),
    "status": ignored("Mark finished work with `done: true`.", harmless=("open",)),
    **dict.fromkeys(
        ("max_turns", "deadline", "timeout"),
        refused("Set `timeouts` or `task_budget` in bernstein.yaml."),
    ),
    **dict.fromkeys(
        ("stages", "steps", "tasks", "subtasks", "substeps"),
        refused("A step holds no other steps. List them beside it, in a plan.", harmless=()),
    ),
    **_FOR_SETTINGS,
    "budget": _NO_OWN_BUDGET,
}
UNSUPPORTED_IN_STAGE = {
    **dict.fromkeys(
        "signals completion_signals approval_required trust alone done cli model tests_first".split(),  # noqa: SIM905
        refused("Set it on each of the stage's steps."),
    ),
    "budget": _NO_OWN_BUDGET,
    **_FOR_SETTINGS,
}
UNSUPPORTED_IN_PLAN = {
    "effort": ignored("Set it in bernstein.yaml."),
    "max_retries": refused("Set it on each step, or in bernstein.yaml.", harmless=()),
    **dict.fromkeys(("signals", "completion_signals", "trust"), refused("Set it on each step.")),
    **dict.fromkeys(("review", "timeouts", "merge_strategy", "auto_merge"), _IN_SETTINGS),
    **_FOR_SETTINGS,
}

"""The keys of a plan, a stage and a step, in every spelling that is read."""

from bernstein.config.reader.dialect import SWITCH, Dialect
from bernstein.config.reader.node import Node
from bernstein.config.reader.records import Record, Spelling
from bernstein.config.reader.report import Misread, quote
from bernstein.config.reader.shapes import TEXT, TRIMMED, ListOf, Raw, Scalar
from bernstein.config.reader.unsupported import ignored, refused
from bernstein.config.reader.values import keyword
from bernstein.plan.ids import normal_name, parse_id
from bernstein.plan.model import Plan, Signal, Task
from bernstein.plan.signals import SIGNAL

MAX_SIGNALS = 100

_PRIORITIES = {
    **{spelling: rank for rank in range(1, 6) for spelling in (f"{rank}", f"{rank}.0", f"p{rank - 1}")},
    "critical": 1,
    "high": 2,
    "normal": 2,
    "medium": 3,
    "low": 4,
}


def _priority(text: str) -> int:
    try:
        return _PRIORITIES[keyword(text)]
    except KeyError:
        fix = "Write 1 (first) to 5, p0 to p4, or critical, high, medium or low."
        raise Misread(f"{quote(text)} is not a priority.", fix) from None


def _holds_steps(node: Node) -> str | None:
    """A run without the steps under an unknown key would look complete."""
    inside = list(node.value.values()) if isinstance(node.value, dict) else node.items()
    is_list_of_work = any(item.get(key) for item in inside for key in ("title", "goal", "instruction"))
    if is_list_of_work or any(
        item.get(key) for item in (node, *inside) for key in ("steps", "tasks", "stages")
    ):
        return "The steps in it would not be run. List them under `steps`."
    return None


_IN_SETTINGS = refused("It belongs in bernstein.yaml.", harmless=())
_FOR_SETTINGS = dict.fromkeys(
    ("quality_gates", "gates", "model_policy", "sandbox", "permissions", "network", "approvals"), _IN_SETTINGS
)
NAME = Scalar(normal_name)
_NAMES = ListOf(NAME)
_DEPENDS_ON = dict.fromkeys(("needs", "after", "dependencies", "depends", "deps"), "depends_on")

_STEP = Spelling(
    aliases={
        **_DEPENDS_ON,
        **dict.fromkeys(("completion_signals", "janitor_signals"), "signals"),
        **dict.fromkeys(("owned_files", "affected_paths"), "files"),
        **dict.fromkeys(("instructions", "prompt"), "instruction"),
        "adapter": "cli",
        "story_id": "story",
        "parallel": "parallel_safe",
    },
    shapes={
        "id": Scalar(parse_id),
        "name": NAME,
        "stage": NAME,
        "goal": TEXT,
        "instruction": TEXT,
        "depends_on": Raw(_NAMES),
        "priority": Scalar(_priority, ("integer", "string")),
        "signals": ListOf(Dialect({Signal: SIGNAL}).record(Signal), MAX_SIGNALS),
        "parallel_safe": SWITCH,
        "repo": Raw(TEXT),
        "depends_on_repo": Raw(TEXT),
        "artifact_spec": Raw(),
    },
    unsupported={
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
        "budget": refused("Set `budget` for the plan, or `task_budget` in bernstein.yaml."),
    },
    stray_value=_holds_steps,
)
STEP = Dialect({Task: _STEP}).record(Task)

_STAGE = Spelling(
    aliases={**_DEPENDS_ON, "id": "name", "tasks": "steps"},
    unsupported={
        **dict.fromkeys(
            (
                "signals",
                "completion_signals",
                "approval_required",
                "trust",
                "alone",
                "done",
                "cli",
                "model",
                "tests_first",
            ),
            refused("Set it on each of the stage's steps."),
        ),
        "budget": _STEP.unsupported["budget"],
        **_FOR_SETTINGS,
    },
    stray_value=_holds_steps,
)
STAGE = Record(
    None,
    {
        "name": NAME,
        "title": NAME,
        "description": TEXT,
        "depends_on": Raw(_NAMES),
        "steps": Raw(ListOf(STEP)),
        "repo": Raw(TEXT),
    },
    _STAGE,
)

REPOSITORY = Record(None, {"path": TRIMMED, "name": TRIMMED, "branch": TRIMMED}, Spelling())

_PLAN = Spelling(
    shapes={
        "title": TRIMMED,
        "goal": TEXT,
        "version": Raw(Scalar(str, ("integer", "string"))),
        "stages": Raw(ListOf(STAGE)),
        "steps": Raw(ListOf(STEP)),
        "tasks": Raw(ListOf(STEP)),
        "repos": Raw(ListOf(REPOSITORY)),
    },
    hidden=("source", "branch", "warnings"),
    unsupported={
        "effort": ignored("Set it in bernstein.yaml."),
        "max_retries": refused("Set it on each step, or in bernstein.yaml.", harmless=()),
        **dict.fromkeys(("signals", "completion_signals", "trust"), refused("Set it on each step.")),
        **dict.fromkeys(("review", "timeouts", "merge_strategy", "auto_merge"), _IN_SETTINGS),
        **_FOR_SETTINGS,
    },
    stray_value=_holds_steps,
)
PLAN = Dialect({Plan: _PLAN}).record(Plan)

"""The keys of a plan, a stage and a step, and how those of a step become the fields of a task."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from bernstein.config.fields import Model, Name, ValueParser, keyword
from bernstein.config.reader.models import ModelReader, ValueReader
from bernstein.config.reader.node import INVALID, Node, snake_case
from bernstein.config.reader.parse import VERSION
from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.config.reader.syntax import UNREAD, FileSyntax, Values
from bernstein.plan import compat, repos
from bernstein.plan.ids import distinguish, normal_name, parse_id, slug
from bernstein.plan.model import Plan, PlanRepository, Signal, Task
from bernstein.plan.signals import SIGNAL
from bernstein.redaction import publishable

MAX_SIGNALS = 100
_TITLE_LENGTH = 120
_PRIORITIES = {
    **{spelling: rank for rank in range(1, 6) for spelling in (f"{rank}", f"{rank}.0", f"p{rank - 1}")},
    "critical": 1,
    "high": 2,
    "normal": 2,
    "medium": 3,
    "low": 4,
}

Reference = tuple[str, int]
"""A name under `depends_on`, and its line."""


@dataclass
class Step:
    """A task whose id and dependencies are not settled yet."""

    line: int
    fields: dict[str, Any]
    needs: list[Reference] = field(default_factory=list)
    after: Sequence[Reference] = ()
    """What it waits for by its place in a list. Steps that stand side by side share one."""
    node: Node | None = None
    """Where a field that is out of range was written."""


@dataclass
class Stage:
    """Steps that wait for the same things. Those outside any stage are in one without a name."""

    name: str
    line: int
    steps: list[Step]
    needs: list[Reference] = field(default_factory=list)


def _priority(text: str) -> int:
    try:
        return _PRIORITIES[keyword(text)]
    except KeyError:
        fix = "Write 1 (first) to 5, p0 to p4, or critical, high, medium or low."
        raise BadValue(f"{quote(text)} is not a priority.", fix) from None


def _holds_steps(node: Node) -> str | None:
    """A run without the steps under an unknown key would look complete."""
    inside = list(node.value.values()) if isinstance(node.value, dict) else node.items()
    is_list_of_work = any(item.get(key) for item in inside for key in ("title", "goal", "instruction"))
    if is_list_of_work or any(
        item.get(key) for item in (node, *inside) for key in ("steps", "tasks", "stages")
    ):
        return "The steps in it would not be run. List them under `steps`."
    return None


_Name = Annotated[str, ValueParser(normal_name)]
_Needs = Annotated[tuple[_Name, ...], UNREAD]
_NAME = ValueReader(_Name, {})
_STEP = FileSyntax(
    compat.STEP_ALIASES,
    {
        "id": Annotated[str, ValueParser(parse_id)],
        "name": _Name,
        "stage": _Name,
        "goal": str,
        "instruction": str,
        "depends_on_repo": Name,
        "depends_on": _Needs,
        "priority": Annotated[int, ValueParser(_priority, type=["integer", "string"])],
        "signals": Annotated[tuple[Annotated[Signal, SIGNAL], ...], Field(max_length=MAX_SIGNALS)],
    },
    compat.UNSUPPORTED_IN_STEP,
    other_keys=compat.UPGRADED_STEP_KEYS,
    stray_value=_holds_steps,
)
_Steps = Annotated[tuple[Annotated[Task, _STEP], ...], UNREAD]
_STAGE = FileSyntax(
    compat.STAGE_ALIASES,
    {"name": _Name, "title": _Name, "description": str, "depends_on": _Needs, "steps": _Steps},
    compat.UNSUPPORTED_IN_STAGE,
    other_keys=("repo",),
    stray_value=_holds_steps,
)
_PLAN = FileSyntax(
    types={
        "title": Name,
        "goal": str,
        "version": VERSION,
        "stages": Annotated[tuple[Annotated[Model, _STAGE], ...], UNREAD],
        "steps": _Steps,
        "tasks": _Steps,
        "repos": tuple[Annotated[PlanRepository, repos.SYNTAX], ...],
        **dict.fromkeys(("source", "location", "format", "notes", "branch", "warnings")),
    },
    unsupported=compat.UNSUPPORTED_IN_PLAN,
    stray_value=_holds_steps,
)
STEP, STAGE, PLAN = ModelReader(Task, _STEP), ModelReader(Model, _STAGE), ModelReader(Plan, _PLAN)


def take_stages(header: Values, problems: Problems) -> list[Stage]:
    """Reads the keys of a plan that hold its work, and removes them."""
    listed = header.pop("stages").items() if "stages" in header else []
    stages = [_read_stage(node, number, problems) for number, node in enumerate(listed, 1)]
    for node in (header.pop(key) for key in ("steps", "tasks") if key in header):
        stages.append(Stage("", node.line, [read_step(it, problems) for it in node.items()]))
    return sorted(stages, key=lambda stage: stage.line)


def _read_stage(node: Node, number: int, problems: Problems) -> Stage:
    values = {key: it for key, it in STAGE.values(node, problems).items() if it is not INVALID}
    name = values.get("name") or values.get("title") or f"Stage {number}"
    steps = [read_step(it, problems) for it in values["steps"].items()] if "steps" in values else []
    for step in steps:
        step.fields.setdefault("stage", name)
    if not steps:
        _report_empty(name, node, problems)
    return Stage(name, node.line, steps, _references(values.get("depends_on"), problems))


def _report_empty(name: str, node: Node, problems: Problems) -> None:
    cause = f"The stage {quote(name)} has no steps."
    stray = [
        key for key, entry in node.entries().items() if entry.value and snake_case(key) not in STAGE.names
    ]
    if stray:
        # Its work is probably under a mistyped key, and a run without it would look complete.
        problems.error(
            node.line, cause, f"List them under `steps`; {quote(stray[0])} is not a key of a stage."
        )
    elif (node.get("title") or node.get("description")) and not (node.get("steps") or node.get("tasks")):
        problems.error(node.line, cause, "If it is a step, list it under `steps`. If not, add `steps: []`.")
    else:
        problems.warn(node.line, cause)


def read_step(node: Node, problems: Problems) -> Step:
    fields = STEP.values(node, problems)
    _settle_text(fields, node, problems)
    return Step(node.line, fields, _references(fields.pop("depends_on", None), problems), node=node)


def build_task(step: Step, problems: Problems) -> Task:
    """`INVALID` if it has a problem."""
    task: Task = STEP.build(step.fields, step.node or Node(None, step.line), problems)
    return task


def _references(node: Node | None, problems: Problems) -> list[Reference]:
    names = [(item.read(_NAME.read, problems), item.line) for item in (node.items() if node else ())]
    return [(name, line) for name, line in names if name is not INVALID]


def name_steps(steps: Sequence[Step]) -> None:
    """Gives an id to each step that has none."""
    unnamed = [step for step in steps if step.fields.get("id", INVALID) is INVALID]
    for step in unnamed:
        step.fields["id"] = slug(step.fields["title"]) if step.fields["title"] else f"line {step.line}"
    uses = Counter(step.fields["id"] for step in steps)
    for fields in (step.fields for step in unnamed):
        if uses[fields["id"]] > 1:
            # Content tells them apart. A counter would swap their ids when they were moved.
            traits = (str(fields.get(key, "")) for key in ("stage", "title", "description", "role", "files"))
            fields["id"] = distinguish(fields["id"], *traits)


def headline(text: str) -> str:
    """A title for a text that came without one."""
    first = text.strip().partition("\n")[0].strip()
    if len(first) > _TITLE_LENGTH:
        first = publishable(first)
    return first if len(first) <= _TITLE_LENGTH else first[: _TITLE_LENGTH - 3].rsplit(" ", 1)[0] + "..."


def _settle_text(fields: Values, node: Node, problems: Problems) -> None:
    """Nothing that the user wrote is dropped: what is not the title goes into the description."""
    unreadable = INVALID in fields.values()
    name, title, *given = (
        None if (value := fields.pop(key, None)) is INVALID else value
        for key in ("name", "title", "goal", "instruction", "description")
    )
    texts: list[str] = [text for text in given if text]
    if name and "id" not in fields:
        try:
            fields["id"] = parse_id(name)
        except BadValue as error:
            (node.get("name") or node).reject(error, problems)
    elif name and not title:
        title = name
    if title and "\n" in title.strip():
        texts.insert(0, title)
        title = None
    if not title and texts:
        title = headline(texts[0])
        if title == texts[0].strip():
            del texts[0]
    if not (title or name or unreadable):
        problems.error(node.line, "This step does not say what to do.", "Give it a `title`.")
    fields["title"] = (title or name or "").strip()
    if texts:
        fields["description"] = texts[0] if len(texts) == 1 else "\n\n".join(map(str.strip, texts))

"""One step, from the keys that the user wrote to the fields of a task."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from bernstein.config.reader.node import Node
from bernstein.config.reader.report import Misread, Report, quote
from bernstein.config.reader.shapes import INVALID, complain, read
from bernstein.plan.ids import distinguish, parse_id, slug
from bernstein.plan.repositories import check_repository
from bernstein.plan.spellings import NAME, STEP
from bernstein.redaction import publishable

_TITLE_LENGTH = 120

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


def read_step(node: Node, report: Report, own_repository: Collection[str] = ()) -> Step | None:
    if isinstance(node.value, str):
        node = node.holding({"title": node})
    try:
        fields = STEP.values(node, report)
    except Misread as error:
        complain(node, error, report)
        return None
    for key in ("repo", "depends_on_repo"):
        check_repository(fields.pop(key, None), own_repository, report)
    _check_artifact(fields.pop("artifact_spec", None), report)
    _settle_parallelism(fields, node, report)
    _settle_text(fields, node, report)
    return Step(node.line, fields, references(fields.pop("depends_on", None), report))


def references(node: Node | None, report: Report) -> list[Reference]:
    names = [(read(NAME, item, report), item.line) for item in (node.items() if node else ())]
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


def _settle_text(fields: dict[str, Any], node: Node, report: Report) -> None:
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
        except Misread as error:
            complain(node.get("name") or node, error, report)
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
        report.error(node.line, "This step does not say what to do.", "Give it a `title`.")
    fields["title"] = (title or name or "").strip()
    if texts:
        fields["description"] = texts[0] if len(texts) == 1 else "\n\n".join(map(str.strip, texts))


def _settle_parallelism(fields: dict[str, Any], node: Node, report: Report) -> None:
    safe = fields.pop("parallel_safe", INVALID)
    if safe is not INVALID and fields.setdefault("alone", not safe) is safe:
        report.error(node.line, "`alone` and `parallel_safe` contradict each other.", "Keep one.")


def _check_artifact(spec: Node | None, report: Report) -> None:
    if spec is None or not spec.value:
        return
    kind = spec.get("kind") or spec
    if kind.word != "code_diff":
        cause = f"The artifact kind {quote(kind.word)} cannot be honoured: tasks here produce commits."
        report.error(kind.line, cause, "Ask for the file in the step, and add a `path_exists` signal.")
    elif (criteria := spec.get("criteria")) and criteria.value:
        report.error(criteria.line, "'criteria' cannot be honoured.", "Use `completion_signals`.")

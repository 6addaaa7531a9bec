"""What an agent can say in its final reply, beyond a summary."""

import re

import orjson

from bernstein.core.values import Failure, FailureKind, Verdict
from bernstein.errors import InputError
from bernstein.plan.graph import in_dependency_order
from bernstein.plan.load import parse_plan
from bernstein.plan.model import Task

MOST_SUBTASKS = 20

_MARKED = re.compile(r"^[`*]*BERNSTEIN:(QUESTION|REFUSED|SUBTASKS)\b[`*: ]*(.*)", re.MULTILINE | re.DOTALL)
_FENCED = re.compile(r"^```[a-z]*\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read_reply(text: str) -> Failure | tuple[Task, ...]:
    """A question, a refusal or an unusable proposal; or else the subtasks proposed, which are usually none."""
    found = _MARKED.search(text)
    if not found:
        return ()
    if found[1] == "SUBTASKS":
        return _subtasks(found[2])
    said = " ".join((found[2] or text[: found.start()]).split())[:500]
    if found[1] == "QUESTION":
        return Failure(FailureKind.QUESTION, f"the agent asks: {said}")
    return Failure(FailureKind.REFUSED, f"the agent refused: {said}")


def fenced_blocks(text: str) -> list[str]:
    return _FENCED.findall(text)


def unfenced(text: str) -> str:
    """The last fenced block, since models wrap data in one and talk around it."""
    blocks = fenced_blocks(text)
    return blocks[-1] if blocks else text


def _subtasks(text: str) -> Failure | tuple[Task, ...]:
    try:
        tasks = parse_plan(unfenced(text), source="subtasks").tasks
    except InputError as error:
        return Failure(FailureKind.AGENT_ERROR, "its subtasks could not be read", str(error))
    if len(tasks) > MOST_SUBTASKS:
        return Failure(FailureKind.AGENT_ERROR, f"it proposed more than {MOST_SUBTASKS} subtasks")
    return tuple(as_proposed(task) for task in in_dependency_order(tasks))


def as_proposed(task: Task) -> Task:
    """A model says what is to be done. Which agent does it, how many, and with what tools is the user's call."""
    said = {"id", "title", "description", "role", "stage", "depends_on", "priority", "scope", "complexity"}
    said |= {"estimated_minutes", "files"}
    signals = tuple(
        it.model_copy(update={"proposed": True}) for it in task.signals if not it.type.startswith("llm_")
    )
    return Task(**{name: getattr(task, name) for name in said}, signals=signals)


def read_verdict(text: str) -> Verdict | None:
    """Only a verdict that ends the reply counts: an earlier one may be quoted from the diff."""
    tail = text.rstrip().removesuffix("```").rstrip()[-20_000:]
    for start in reversed([found.start() for found in re.finditer(r"\{", tail)]):
        try:
            said = orjson.loads(tail[start:])
        except ValueError:
            continue
        reason = str(said.get("reason") or "no reason given")
        match str(said.get("verdict")).lower():
            case "pass":
                return Verdict(
                    "pass", reason, tuple(re.findall(r"\b[0-9a-f]{16}\b", str(said.get("accepts"))))
                )
            case "fail":
                return Verdict("fail", reason)
            case "questions":
                return Verdict("questions", reason)
    return None


def commit_subject(text: str) -> str:
    found = re.findall(r"^[`*]*BERNSTEIN:COMMIT\b[`*: ]*(.+)$", text, re.MULTILINE)
    return found[-1].strip("`* ") if found else ""


def says_unchanged(text: str) -> bool:
    return re.search(r"(?m)(^|[.!] )[`*]*BERNSTEIN:UNCHANGED\b", text) is not None


def without_unchanged(text: str) -> str:
    return re.sub(r"[`*]*BERNSTEIN:UNCHANGED\b[`*: ]*", "", text).strip()


def dispute(text: str) -> str:
    found = re.search(r"(?ms)^[`*]*BERNSTEIN:DISPUTE\b[`*: ]*(.*)", text)
    return (" ".join(found[1].split())[:500] or "no reason given") if found else ""


def kept_paths(text: str) -> set[str]:
    return {path.strip("`'\" ") for path in re.findall(r"^[`*-]* ?KEEP\b[`*:]* (.+)$", text, re.MULTILINE)}

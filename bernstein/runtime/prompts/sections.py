"""What every prompt is made of."""

import re
from collections.abc import Iterable, Mapping

from bernstein.core.judging import clip
from bernstein.plan.model import Signal, Task
from bernstein.runtime.ports import World

LONGEST_CONTEXT_FILE = 100_000

MOST_PATHS_LISTED = 500


def whole_skill(world: World, name: str) -> str:
    """For those who may have no tool to load it with."""
    skill = world.skills.get(name)
    return join(skill.description, skill.body) if skill else ""


def context_sections(files: Mapping[str, str]) -> list[str]:
    return [
        section(f"Context: {path}", quoted(clip(text, LONGEST_CONTEXT_FILE))) for path, text in files.items()
    ]


def task_section(task: Task) -> str:
    signals = [text for signal in task.signals if (text := _signal(signal))]
    return join(
        section(f"Task {task.id}: {task.title}", task.description or task.title),
        f"Keep to these files where you can:\n{bullets(task.files)}" if task.files else "",
        f"It counts as done only when:\n{bullets(signals)}" if signals else "",
    )


def _signal(signal: Signal) -> str:
    return {
        "path_exists": f"`{signal.value}` exists",
        "glob_exists": f"a file matches `{signal.value}`",
        "file_contains": f"`{signal.value}` contains `{signal.contains}`",
        "test_passes": f"`{signal.value}` succeeds",
    }.get(signal.type, f"a reviewer agrees: {signal.value}")


def section(title: str, body: str) -> str:
    return f"## {title}\n\n{body.strip()}" if body.strip() else ""


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def quoted(text: str) -> str:
    """In a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def join(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))

"""What every prompt is made of."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from bernstein.extension import PromptFilter, PromptSection
from bernstein.plan.model import Signal, Task
from bernstein.runtime.ports import World
from bernstein.text import clip, counted

if TYPE_CHECKING:
    from bernstein.runtime.context import ReadState
    from bernstein.runtime.session.prompt import SessionInput

LONGEST_CONTEXT_FILE = 100_000
LONGEST_DIFF = 300_000
MOST_PATHS_LISTED = 500
BYTES_PER_TOKEN = 4


def estimate_tokens(text: str) -> int:
    """Every model has its own tokenizer, and budgets here need no more than this."""
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


class _AllFilters(PromptFilter):
    def __init__(self, filters: Sequence[PromptFilter]) -> None:
        self._filters = filters

    def text(self, text: str) -> str:
        for it in self._filters:
            text = it.text(text)
        return text

    def patch(self, patch: str) -> str:
        for it in self._filters:
            patch = it.patch(patch)
        return patch

    def hides(self, path: str) -> bool:
        return any(it.hides(path) for it in self._filters)


async def filter_at(world: World, commit: str) -> PromptFilter:
    """Those of all extensions as one."""
    offered = [await extension.prompt_filter(world, commit) for extension in world.extensions]
    return _AllFilters(list(filter(None, offered)))


async def context_files(
    world: World, commit: str, paths: Iterable[str], filters: PromptFilter
) -> dict[str, str]:
    """The text of those that exist and may be shown."""
    found = {}
    for path in dict.fromkeys(paths):
        if (
            not filters.hides(path)
            and (data := await world.repository.read_for_prompt(commit, path)) is not None
        ):
            found[path] = filters.text(data.decode(errors="replace"))
    return found


class Audience(NamedTuple):
    """Whom a prompt is for."""

    cli: str
    commit: str
    """The one whose instructions hold."""
    filters: PromptFilter
    files: Sequence[str] = ()
    """Where its work lies, as paths or globs. Empty if that could be anywhere."""
    checked_out: str | None = None
    """What its workspace holds, if that is not `commit`."""
    session: "SessionInput | None" = None
    """For a task's author, tester or resolver. A planner, reviewer or summarizer has none."""
    read_state: "ReadState | None" = None
    """It comes with `session`."""


async def added_sections(world: World, audience: Audience) -> list[PromptSection]:
    return [part for it in world.extensions for part in await it.prompt_sections(world, audience)]


def not_among(sections: Sequence[PromptSection], paths: Iterable[str]) -> list[str]:
    told = {source.name for it in sections for source in it.inputs if source.kind == "context"}
    return [it for it in paths if it.removeprefix("./") not in told]


def as_text(sections: Iterable[PromptSection]) -> str:
    return join(*(section(it.title, it.text) for it in sections))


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
        "page": f"in a browser, the dev server's page `{signal.value}` loads with no console error"
        + (f", and shows an element `{signal.selector}`" if signal.selector else "")
        + (f", with the text `{signal.contains}`" if signal.contains else ""),
    }.get(signal.type, f"a reviewer agrees: {signal.value}")


def whole_diff(diff: str, longest: int = LONGEST_DIFF, *, to_judge: bool = True) -> str:
    """If it is too long, the smallest files are shown whole, and every other one is named."""
    if len(diff) <= longest:
        return quoted(diff)
    files, room, left_out = re.split(r"(?m)^(?=diff --git )", diff), longest, []
    for index in sorted(range(len(files)), key=lambda it: len(files[it])):
        room -= len(files[index])
        if room < 0:
            name, lines = files[index].partition("\n")[0].rpartition(" b/")[2], files[index].count("\n")
            left_out.append(f"{name} ({lines} lines of diff)")
            files[index] = ""
    told = (
        f"The diff is too long to show whole. It also changes {counted(len(left_out), 'file')}, listed below. Read "
        "them in the current directory, and with `git log -p` if you can."
    ) + (" Do not pass what you have not looked at." if to_judge else "")
    more = [f"and {len(left_out) - MOST_PATHS_LISTED} more"] if len(left_out) > MOST_PATHS_LISTED else []
    return join(quoted("".join(files)), told, quoted(bullets([*left_out[:MOST_PATHS_LISTED], *more])))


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

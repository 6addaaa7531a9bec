"""ralphex, which starts fresh Claude Code sessions until a plan's boxes are ticked. A task becomes a plan of one box."""

import re
from collections.abc import Iterable

from bernstein.adapters.clis import claude
from bernstein.adapters.commands import option
from bernstein.adapters.contract import AgentEvent, Capabilities, Command, Launch, Parser, Profile, Result
from bernstein.adapters.parsing.text import ANSWER_LIMIT, PlainTextParser, TextTail, ended_early, readable
from bernstein.core.agent_reports import Usage

MOST_SESSIONS = 10
_PLAN = """\
# One task

## Overview

{fence}
{prompt}
{fence}

This plan is outside the repository, so do not commit it. Tick the box and give the completion signal also if you end
with one of the `BERNSTEIN:` lines above, and put that signal last.

### Task 1: Do the task in the Overview

- [ ] Do what the Overview asks, and run the checks that it names
"""
_STAMPED = re.compile(r"\[\d\d-\d\d-\d\d \d\d:\d\d:\d\d\] (.*)")


class Ralphex:
    profile = Profile(
        name="ralphex",
        binary="ralphex",
        provider="anthropic",
        verified="docs",
        reports="nothing",
        streams="nothing",
        install="see github.com/umputun/ralphex",
        capabilities=Capabilities(),
        variables=("RALPHEX_CONFIG_DIR", *claude.ADAPTER.profile.variables),
        key_variable="ANTHROPIC_API_KEY",
        login=claude.ADAPTER.profile.login,
        account=claude.ADAPTER.profile.account,
        tool_files=(".ralphex/.gitignore", ".ralphex/progress/"),
    )

    def command(self, launch: Launch) -> Command:
        # It makes no branch, since a workspace is on none. Its reviews are left out, since the run has its own.
        argv = (
            *("ralphex", "--tasks-only", "--no-color", "--max-iterations", str(MOST_SESSIONS)),
            "--preserve-anthropic-api-key",  # The run withholds the key where a subscription should pay.
            *option("--task-model", launch.model),
            str(launch.scratch / "task.md"),
        )
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", launch.prompt))])
        plan = _PLAN.format(fence=fence, prompt=launch.prompt)
        return Command(argv, False, {"COLUMNS": "100000"}, {"task.md": plan})  # or it wraps the answer

    def parser(self, earlier: Usage) -> Parser:
        return RalphexParser()


class RalphexParser(PlainTextParser):
    """The answer is what its last session said. It also exits with 0 when it is interrupted."""

    def __init__(self) -> None:
        super().__init__()
        self._said, self._is_done = TextTail(ANSWER_LIMIT), False

    def stdout(self, line: bytes) -> Iterable[AgentEvent]:
        text = readable(line)
        if re.fullmatch(r"--- task iteration \d+ ---", text):
            self._said = TextTail(ANSWER_LIMIT)
        elif text.startswith("all tasks completed"):
            self._is_done = True
        elif (stamped := _STAMPED.fullmatch(text)) and not self._is_done and "ALL_TASKS_DONE" not in text:
            self._said.add(stamped[1])
        return super().stdout(line)

    def exited(self, code: int | None) -> Iterable[AgentEvent]:
        if code != 0:
            return super().exited(code)
        return [Result(str(self._said)) if self._is_done else ended_early(0, str(self._said))]


ADAPTER = Ralphex()

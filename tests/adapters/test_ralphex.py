"""The output here follows ralphex's source. The program itself was never run."""

from pathlib import Path

from bernstein.adapters.clis.ralphex import ADAPTER
from bernstein.adapters.contract import Launch, Result, Trouble
from bernstein.testing.adapter_conformance import replay

OUTPUT = """\
ralphex v1.6.0
--- task iteration 1 ---
[26-08-22 10:00:00] Half of it.
--- task iteration 1 ---
[26-08-22 10:01:00] BERNSTEIN:QUESTION Which port?
[26-08-22 10:01:00] ALL_TASKS_DONE
all tasks completed, starting code review...
[26-08-22 10:01:01] task execution completed successfully"""


def test_the_answer_is_the_last_sessions_and_an_interrupted_loop_has_none():
    lines = [("stdout", it.encode()) for it in OUTPUT.splitlines()]
    assert replay(ADAPTER, lines)[-1] == Result("BERNSTEIN:QUESTION Which port?")
    assert isinstance(replay(ADAPTER, lines[:3])[-1], Trouble)


def test_a_prompts_own_boxes_are_fenced_off_from_the_plan():
    prompt = "```\n### Task 2: Other\n- [ ] {more}\n```"
    plan = ADAPTER.command(Launch(prompt, Path("/w"), Path("/s"), Path("/i"))).files["task.md"]
    assert f"\n````\n{prompt}\n````\n" in plan

import json
import os
import sys
from dataclasses import dataclass, field

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein.process import command, tail
from bernstein.process.identity import Identity
from bernstein.process.jobs import Ending, Jobs, JobSpec
from bernstein.process.note import JobNote
from bernstein.process.tail import Lines, Tail


def shell(folder, script, deadline=60):
    return JobSpec(["sh", "-c", script], folder, {"PATH": os.defpath}, deadline, {"in": "given"}, "in")


@pytest.mark.anyio
async def test_a_stranger_can_attach_and_learn_the_output_and_exit_code(tmp_path):
    started = Jobs(tmp_path).start("job", shell(tmp_path, "cat; echo oops >&2; exit 7"))
    job = Jobs(tmp_path).attach("job")
    await job.wait()
    await started.wait()
    assert (job.read("stdout"), job.read("stderr"), job.ending()) == (b"given", b"oops\n", Ending(7))


@pytest.mark.anyio
async def test_the_processor_time_of_its_children_is_recorded(tmp_path):
    busy = f"'{sys.executable}' -c 'import time\nwhile time.process_time() < 0.1: pass'"
    job = Jobs(tmp_path).start("job", shell(tmp_path, f"{busy}; {busy}"))
    await job.wait()
    assert job.ending().cpu_seconds >= 0.17


@pytest.mark.anyio
async def test_the_wrapper_keeps_the_deadline_with_nobody_watching(tmp_path):
    job = Jobs(tmp_path).start("job", shell(tmp_path, "sleep 60", deadline=1))
    await job.wait()
    assert job.ending().overdue


@pytest.mark.anyio
async def test_a_command_that_overruns_is_ended_with_its_children(tmp_path):
    script = "sleep 60 & echo $! > pid.new; mv pid.new pid; wait"
    async with anyio.create_task_group() as group:
        group.start_soon(
            lambda: command.run(["sh", "-c", script], cwd=tmp_path, env={"PATH": os.defpath}, timeout=60)
        )
        while not (tmp_path / "pid").exists():
            await anyio.sleep(0.01)
        child = Identity.of(int((tmp_path / "pid").read_text()))
        group.cancel_scope.cancel()
    await child.exited()
    with pytest.raises(TimeoutError):
        await command.run(["sleep", "60"], cwd=tmp_path, env={"PATH": os.defpath}, timeout=0.01)


@given(st.lists(st.binary(max_size=8) | st.just(b"\n")))
def test_lines_do_not_depend_on_how_the_bytes_arrive(pieces):
    lines = Lines()
    got = [line for piece in pieces for line in lines.feed(piece)] + lines.finish()
    whole = b"".join(pieces)
    assert got == (whole.removesuffix(b"\n").split(b"\n") if whole else [])


def test_what_has_been_read_is_freed_and_nothing_is_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(tail, "FREED_AT_A_TIME", 1 << 17)
    path, read = tmp_path / "out", 0
    reader = Tail(path)
    with path.open("ab", buffering=0) as file:
        for _ in range(64):
            file.write(b"x" * (1 << 16))
            read += reader.read().count(b"x")
    assert read == 64 << 16 and path.stat().st_blocks * 512 < 1 << 19


def test_the_note_of_a_released_job_is_read_and_an_extension_keeps_its_part():
    @dataclass
    class Part:
        allowed: dict = field(default_factory=dict)
        denied: str = ""

    paths = dict.fromkeys(("worktree", "checkout", "signals", "scratch"), "/w") | {"variables": {}}
    guard = {"read_only": False, "bridged": True, "paths": paths}
    stored = {"worktree": "agent-1", "inputs": [["task", "a", "public"]], "guard": guard, "allowed": {"0": 2}}
    note = JobNote.from_json(
        stored | {"restarts_as": "claude", "ended_by": ["timeout", "it ran out of time"]}
    )
    assert (note.worktree, note.inputs[0].trust, note.hook.bridged) == ("agent-1", "public", True)
    assert note.part("ours", Part) == Part({"0": 2})

    again = JobNote.from_json(json.loads(json.dumps(note.with_part("ours", Part({"0": 3}, "rm")).to_json())))
    assert again.part("ours", Part) == Part({"0": 3}, "rm") and again.ended_by == note.ended_by

"""The real approver and watchdog in virtual time, around an agent that does nothing but wait for one answer."""

from types import SimpleNamespace as Stub

import pytest
import trio

from bernstein import agent_requests
from bernstein.config.model import Settings
from bernstein.core.agent_reports import Usage
from bernstein.extras.permissions.approver import ToolCallApprover
from bernstein.process.note import JobNote
from bernstein.runtime import file_requests
from bernstein.runtime.session import watchdog
from bernstein_mailbox import SignalBox


class Signals(SignalBox):
    def modified(self, name):
        return super().modified(name) and 1.0


@pytest.mark.trio
async def test_waiting_for_an_answer_is_neither_a_stall_nor_the_agents_time(
    tmp_path, autojump_clock, monkeypatch
):
    monkeypatch.setattr(watchdog, "URGENT_POLL", 1)
    monkeypatch.setattr(watchdog, "FASTEST_POLL", 1)
    ended, session = trio.Event(), Stub(answers={})

    async def nothing(*_):
        return 0

    async def unused():
        return Usage()

    async def read_run(read):
        return read(Stub(sessions={"a.1": session}, cards={}))

    async def submit(held):
        session.call = held.call

    paths = dict.fromkeys(("worktree", "checkout", "signals", "scratch"), str(tmp_path)) | {"variables": {}}
    note = {"began": 0, "worktree": "w", "guard": {"read_only": False, "bridged": False, "paths": paths}}
    job = Stub(note=JobNote.from_json(note), alive=True, wait=ended.wait, terminate=ended.set, end=nothing)
    job.annotate = lambda note: setattr(job, "note", note)
    job.ending, job.queued_until = lambda: Stub(code=None), 0.0
    world = Stub(
        settings=Settings(permissions={"mode": "default"}, timeouts={"idle": 50, "grace": 2}),
        jobs=Stub(
            signals=lambda _: Signals(tmp_path), signal_folder=lambda _: tmp_path, folder=lambda _: tmp_path
        ),
        workspaces=Stub(path=lambda _: tmp_path, last_change=nothing),
        repository=Stub(root=tmp_path),
        environment={},
        redact=str,
        now=trio.current_time,
        monotonic=trio.current_time,
    )
    output = Stub(pump=nothing, finish=nothing, remark=str, trouble=None, result=None, looping_on=None)
    output.said, output.usage, output.priced_usage = [], Usage(), unused
    context = Stub(submit=submit, read_run=read_run, feed=Stub(last=1))
    agent = watchdog.RunningAgent(world, "a.1", job, output, context, "a")
    approver = ToolCallApprover(agent, [])
    watch = watchdog.Watchdog(agent, [approver], 30)
    name = agent_requests.post(
        str(tmp_path), "tool", tool="Bash", arguments={"command": "make"}, cwd="", seen=[]
    )

    await file_requests.serve(Signals(tmp_path), approver.requests())
    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch.until_over)
        await trio.sleep(200)
        assert watch.reason is None and agent_requests.collect(str(tmp_path), name, 0) is None
        session.answers[session.call], context.feed.last = True, 2

    assert agent_requests.collect(str(tmp_path), name, 0) == {"allow": True}
    assert watch.reason.kind == "timeout" and 228 <= trio.current_time() <= 236

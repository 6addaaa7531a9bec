import anyio
import pytest
from anyio import wait_all_tasks_blocked as settle

from bernstein_actors import Exit, ExitReason, Incarnation, Ref
from tests.actors.puppet import Puppet, crash, hang, running

pytestmark = pytest.mark.anyio


class Tidy(Puppet):
    async def on_stop(self):
        await anyio.sleep(0)
        self.log.append("on_stop")


async def test_mail_outlives_a_crash_and_the_fatal_message_is_not_redelivered():
    ref, log = Ref("a"), []
    for message in (1, crash, 2, Puppet.stop, 3):
        await ref.tell(message)
    async with running(ref, lambda: Tidy(log)) as life:
        exit = await life.wait()
    assert (exit.reason, str(exit.error)) == (ExitReason.CRASHED, "boom")
    async with running(ref, lambda: Tidy(log)) as life:
        assert await life.wait() == Exit(ExitReason.NORMAL)
    assert (log, ref.depth) == ([1, "on_stop", 2, "on_stop"], 1)


async def test_a_stop_request_lets_the_message_finish_and_bypasses_the_rest():
    ref, log, release = Ref("a"), [], anyio.Event()
    async with running(ref, lambda: Tidy(log)) as life:
        await ref.tell(lambda _: release.wait())
        await ref.tell("queued")
        await settle()
        life.request_stop()
        await settle()
        assert life.exit is None
        release.set()
        assert await life.wait() == Exit(ExitReason.SHUTDOWN)
    assert (log, ref.depth) == (["on_stop"], 1)


async def test_a_message_that_arrives_with_the_stop_request_stays_queued():
    ref = Ref("a")
    async with running(ref, lambda: Puppet([])) as life:
        await settle()
        ref.try_tell(1)
        life.request_stop()
        assert await life.wait() == Exit(ExitReason.SHUTDOWN)
    assert ref.depth == 1


async def test_a_failed_start_is_not_acknowledged_but_is_cleaned_up():
    class Broken(Tidy):
        async def on_start(self):
            crash()

    log = []
    async with running(Ref("a"), lambda: Broken(log)) as life:
        assert not life.started and life.exit.reason is ExitReason.CRASHED
    assert log == ["on_stop"]


async def test_an_error_in_on_stop_is_a_crash_but_hides_no_earlier_one():
    class Messy(Puppet):
        async def on_stop(self):
            raise KeyError

    for message, error in ((Puppet.stop, KeyError), (crash, ValueError)):
        async with running(Ref("a"), lambda: Messy([])) as life:
            await life.ref.tell(message)
            assert isinstance((await life.wait()).error, error)


async def test_child_tasks_are_cancelled_before_on_stop():
    log = []

    async def task(name):
        try:
            await hang()
        finally:
            log.append(name)

    async with running(Ref("a"), lambda: Tidy(log)) as life:
        await life.ref.tell(lambda actor: actor.spawn(task, "at the end"))
        await life.ref.tell(lambda actor: actor.spawn(task, "by its scope").cancel())
        await settle()
        life.request_stop()
        await life.wait()
    assert log == ["by its scope", "at the end", "on_stop"]


async def test_a_child_task_can_crash_a_busy_actor_or_stop_an_idle_one():
    async def fail():
        crash()

    async def stop(actor):
        actor.stop()

    async with running(Ref("a"), lambda: Puppet([])) as life:
        await life.ref.tell(lambda actor: actor.spawn(fail))
        await life.ref.tell(hang)
        assert isinstance((await life.wait()).error, ValueError)
    async with running(Ref("b"), lambda: Puppet([])) as life:
        await life.ref.tell(lambda actor: actor.spawn(stop, actor))
        assert await life.wait() == Exit(ExitReason.NORMAL)


async def test_a_ref_has_one_actor_at_a_time():
    async with running(Ref("a"), lambda: Puppet([])) as life:
        with pytest.raises(RuntimeError, match="already"):
            Incarnation(life.host, life.ref, lambda: Puppet([]))


async def test_a_monitor_hears_every_exit_behind_the_last_words_even_when_full():
    watcher, watched, log, release = Ref("watcher", capacity=1), Ref("watched"), [], anyio.Event()
    async with running(watcher, lambda: Puppet(log)):
        await watcher.tell(lambda actor: actor.monitor(watched, lambda exit: exit.reason))
        await watcher.tell(lambda _: release.wait())
        await watched.tell(lambda _: watcher.tell("last words"))
        for ending in (crash, Puppet.stop):
            async with running(watched, lambda: Puppet([])) as life:
                await watched.tell(ending)
                await life.wait()
        release.set()
        await settle()
    async with running(watched, lambda: Puppet([])):
        pass
    assert (log, watcher.depth) == (["last words", "crashed", "normal"], 0)


async def test_a_faulty_monitor_crashes_the_watcher_only():
    async with running(Ref("a"), lambda: Puppet([])) as a, running(Ref("b"), lambda: Puppet([])) as b:
        await a.ref.tell(lambda actor: actor.monitor(b.ref, crash))
        await settle()
        b.request_stop()
        assert (await a.wait()).reason is ExitReason.CRASHED
        assert b.exit == Exit(ExitReason.SHUTDOWN)

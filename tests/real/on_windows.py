"""What test_windows.py runs with a Python for Windows: `on_windows.py FUNCTION FOLDER`."""

import atexit
import os
import subprocess
import sys
import time
from pathlib import Path

import anyio

from bernstein import system
from bernstein.journal import lock
from bernstein.process import command
from bernstein.process.identity import Identity
from bernstein.process.jobs import Ending, Jobs, JobSpec

# Leaves a grandchild whose parent has gone, and which has none of the job's variables or files.
ORPHAN = """
import subprocess, sys, time
subprocess.run([sys.executable, "-c", '''
import os, subprocess as s, sys
it = s.Popen([sys.executable, "-c", "import time; time.sleep(100)"], creationflags=s.DETACHED_PROCESS,
             env={"SYSTEMROOT": os.environ["SYSTEMROOT"]}, stdin=s.DEVNULL, stdout=s.DEVNULL, stderr=s.DEVNULL)
print(it.pid)
'''], stdout=sys.stdout)
"""
UNTIL_TOLD = "\nimport os, time\nwhile not os.path.exists('told'): time.sleep(0.05)\n"


def spec(here, code, deadline=100, **options):
    return JobSpec([sys.executable, "-u", "-c", code], here, dict(os.environ), deadline, **options)


def another_process(function, here):
    return subprocess.Popen([sys.executable, __file__, function.__name__, here], stdout=subprocess.PIPE)


async def until(condition):
    while not (found := condition()):
        await anyio.sleep(0.05)
    return found


async def hold_the_lock(here):
    with await lock.acquire(here / "lock"):
        print("held", flush=True)
        time.sleep(100)


async def a_lock_excludes_until_its_holder_dies(here):
    holder = another_process(hold_the_lock, here)
    atexit.register(holder.kill)
    assert holder.stdout.readline().strip() == b"held" and lock.is_held(here / "lock")
    try:
        await lock.acquire(here / "lock")
        raise AssertionError("both have the lock")
    except lock.AlreadyRunning as error:
        assert f"pid {holder.pid}" in str(error)
    holder.kill()
    await until(lambda: not lock.is_held(here / "lock"))
    (await lock.acquire(here / "lock")).close()

    first, second, third = (os.open(here / "lock", os.O_RDONLY) for _ in range(3))
    assert system.try_lock(first, shared=True) and system.try_lock(second, shared=True)
    os.close(first)
    assert not system.try_lock(third)
    os.close(second)
    assert system.try_lock(third) and os.read(third, 20) == b"%d\n" % os.getpid()


async def start_and_die(here):
    code = f"import sys; print(input()){UNTIL_TOLD}print('late', file=sys.stderr); print('last'); sys.exit(7)"
    Jobs(here).start("job", spec(here, code, files={"in": "early\n"}, stdin="in", merge_output=True))
    os._exit(0)


async def a_job_outlives_its_starter_and_is_attached_again(here):
    assert another_process(start_and_die, here).wait() == 0
    jobs = Jobs(here)
    job = jobs.attach("job")
    assert (await until(lambda: job.read("stdout"))).startswith(b"early") and job.alive
    (here / "told").touch()
    await job.wait()
    assert job.ending() == Ending(7) and job.read("stdout").split() == [b"late", b"last"]
    await jobs.remove("job")
    assert jobs.names() == []


async def a_missing_program_ends_as_in_a_shell(here):
    job = Jobs(here).start("job", JobSpec(["no-such-program"], here, {}, 100))
    await job.wait()
    assert job.ending() == Ending(127) and b"no-such-program" in job.read("stderr")


async def with_an_orphan(here, deadline=100):
    job = Jobs(here).start("job", spec(here, ORPHAN + UNTIL_TOLD, deadline))
    orphan = Identity.of(int(await until(lambda: job.read("stdout"))))
    assert orphan.alive
    return job, orphan


async def the_deadline_ends_the_whole_tree(here):
    job, orphan = await with_an_orphan(here, deadline=10)
    await job.wait()
    assert job.ending() == Ending(143, signalled=True, overdue=True)
    await orphan.exited()


async def ending_a_job_ends_the_whole_tree(here):
    job, orphan = await with_an_orphan(here)
    await Jobs(here).attach("job").end()
    assert not job.alive and job.ending() == Ending(None)
    await orphan.exited()


async def a_job_that_exits_leaves_nothing(here):
    job, orphan = await with_an_orphan(here)
    (here / "told").touch()
    await job.wait()
    assert job.ending() == Ending(0)
    await orphan.exited()


async def a_short_command_gives_its_output(here):
    argv = [sys.executable, "-c", "print(input()); exit(3)"]
    done = await command.run(argv, cwd=here, env=os.environ, stdin=b"hello\n", timeout=30)
    assert (done.code, done.stdout.strip()) == (3, b"hello")


async def main(function, here):
    with anyio.fail_after(60):  # Sooner than anything above would end by itself.
        await globals()[function](Path(here))


if __name__ == "__main__":
    assert sys.platform == "win32"
    anyio.run(main, *sys.argv[1:])

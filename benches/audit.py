"""What the record costs: verifying it, signing its head, and a receipt. Run with `python -m benches.audit`."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import anyio

from bernstein.core.state import State
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.extras.audit.receipts import RecordedRun, make_receipt
from bernstein.extras.audit.signing import Signer
from bernstein.gates.catalog import CHECKS
from bernstein.git.repository import Repository
from bernstein.journal import chain, entries, head, layout
from bernstein.journal.disk import Folder
from bernstein.journal.log import Journal, Reader, verify
from bernstein.journal.replay import replay
from bernstein.redaction import Redactor
from tests.core.driver import Driver, task

RECORDS = 100_000
TASKS = 100
GATES = tuple(GateResult(name, GateStatus.PASSED) for name in (*CHECKS, "lint", "tests"))


def best(work: Callable[[], object], repeats: int = 3) -> str:
    times = []
    for _ in range(repeats):
        wall, before = time.perf_counter(), os.times()
        cpu = time.process_time()
        work()
        children = sum(os.times()[2:4]) - sum(before[2:4])
        times.append((time.process_time() - cpu + children, time.perf_counter() - wall))
    return "{:9.1f} ms CPU {:9.1f} ms wall".format(
        *(1000 * min(column) for column in zip(*times, strict=True))
    )


def fill(disk: Folder, key: bytes) -> Journal:
    journal, state = Journal(disk, key), State()
    while journal.position.seq < RECORDS:
        run = Driver(*(task(f"t{n}") for n in range(TASKS)), state=state, now=1000.0 + journal.position.seq)
        while run.working:
            run.land(run.working[0], GATES, cost=0.1)
        anyio.run(journal.append, run.log)
    journal.state = state
    return journal


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        disk = Folder(Path(folder) / layout.FOLDER)
        key = chain.load_key(disk.path, {})
        journal = fill(disk, key)
        position, run = journal.position, journal.latest_run
        print(f"{position.seq} records, {position.offset / 1e6:.0f} MB")

        repository = anyio.run(Repository.discover, Path(folder), os.environ)

        def receipt() -> bytes:
            lines = list(entries.lines(disk, key, position.run_start))
            recorded = RecordedRun(run, lines, entries.chain_id(disk))
            return anyio.run(make_receipt, recorded, repository, Signer(key), Redactor({}))

        def whole_command() -> None:
            words = [sys.executable, "-m", "bernstein", "audit", "verify"]
            subprocess.run(words, cwd=folder, check=True, capture_output=True)

        def replay_all() -> None:
            assert not replay(records for records, _ in Reader(disk, key).decisions()).divergence

        print(f"{'`audit verify`':32}", best(whole_command))
        print(f"{'its check alone':32}", best(lambda: verify(disk, key)))
        print(
            f"{'1000 signed heads':32}", best(lambda: [head.save(disk, key, position) for _ in range(1000)])
        )
        print(f"{f'a receipt for {TASKS} tasks':32}", best(receipt))
        print(f"{'replaying every run':32}", best(replay_all, 1))
        tracemalloc.start()
        verify(disk, key)
        print(f"{'memory held by the check':32} {tracemalloc.get_traced_memory()[1] / 1e6:9.1f} MB")


if __name__ == "__main__":
    main()

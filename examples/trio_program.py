"""A trio program that runs a plan, follows its events, and serves the dashboard meanwhile.

python examples/trio_program.py REPOSITORY PLAN
"""

import sys

import trio

from bernstein import Orchestrator, Run, load_plan
from bernstein.events import Landed
from bernstein.server import Listener, open_server


async def announce_landings(run: Run) -> None:
    async for record in run.events():
        if isinstance(record.event, Landed):
            sys.stdout.write(f"{record.event.task} has landed\n")


async def main(repository: str, plan: str) -> int:
    with Listener(port=0) as listener:
        async with Orchestrator(repository) as orchestrator:
            run = await orchestrator.start(load_plan(plan))
            async with open_server(orchestrator, listener), trio.open_nursery() as nursery:
                sys.stdout.write(f"Watch it at {listener.url}\n")
                nursery.start_soon(announce_landings, run)
            report = await run.wait()
    sys.stdout.write(f"The run {report.state}\n")
    return report.exit_code


if __name__ == "__main__":
    sys.exit(trio.run(main, sys.argv[1], sys.argv[2]))

"""`ps`: the live run's actors and agents."""

import time
from collections.abc import Iterator

import click

from bernstein.api.processes import Processes
from bernstein.cli.common import in_repository, json_option
from bernstein.cli.text import columns, duration, one_line, say, say_json
from bernstein_supervisors import Node


@click.command()
@json_option
def ps(as_json: bool) -> None:
    """Show the live run's actors, with mailbox depths, restarts and agents' pids."""
    found = in_repository(lambda orchestrator: orchestrator.history.processes())
    if as_json:
        agents = [
            {"session": it.id, "task": it.task, "pid": it.pid, "agent": str(it.route)} for it in found.agents
        ]
        say_json({"run_id": found.run.id, "tree": found.tree, "agents": agents})
    elif found.tree:
        rows = [["ACTOR", "STATE", "MAIL", "RESTARTS", "AGENT"], *_tree_rows(found, found.tree, "", "")]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
    elif found.agents:
        say(
            "No orchestrator is live, but these agents are. `bernstein resume` adopts them; `bernstein stop` ends them."
        )
        say("\n".join(columns([[it.id, _agent(found, it.id)] for it in found.agents])))
    else:
        say("No run is live.")


def _tree_rows(found: Processes, node: Node, branch: str, indent: str) -> Iterator[list[str]]:
    yield [branch + node.name, node.state, str(node.depth), str(node.restarts), _agent(found, node.name)]
    for child in node.children:
        last = child is node.children[-1]
        yield from _tree_rows(
            found, child, indent + ("└─ " if last else "├─ "), indent + ("   " if last else "│  ")
        )


def _agent(found: Processes, name: str) -> str:
    running = (it for it in found.agents if it.id == name)
    return one_line(
        "".join(f"pid {it.pid}, {it.route}, {duration(time.time() - it.opened_at)}" for it in running)
    )

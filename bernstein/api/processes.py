"""The live run's actor tree, and the agents that are running."""

from dataclasses import dataclass

from pydantic import TypeAdapter

from bernstein.api import client
from bernstein.core.state import RunState, SessionState
from bernstein.runtime.control import DESCRIBE
from bernstein.runtime.project import Project
from bernstein_supervisors import Node


@dataclass(frozen=True)
class Processes:
    run: RunState
    tree: Node | None
    """None if no orchestrator is live."""
    agents: list[SessionState]
    """Those whose process is running, with or without an orchestrator."""


async def processes_of(project: Project) -> Processes:
    answer = await client.ask_live(project, DESCRIBE)
    run = project.latest_run()
    alive = [run.sessions[name] for name in run.live if (job := project.jobs.attach(name)) and job.alive]
    return Processes(run, TypeAdapter(Node).validate_python(answer["result"]) if answer else None, alive)

"""What a runner is told: its spec, a file in the scratch folder that holds no key."""

import sys
from pathlib import Path

from pydantic import BaseModel

from bernstein.adapters.commands import runner
from bernstein.adapters.contract import Command, Launch
from bernstein.adapters.mcp import by_reference
from bernstein.config.model import McpServer
from bernstein.tls import TlsSource


class RunnerSpec(BaseModel):
    signal_dir: Path
    read_only: bool = False
    guarded: bool = False
    model: str | None = None
    effort: str | None = None
    base_url: str | None = None
    tls: TlsSource | None = None
    key_variable: str | None = None
    mcp_servers: dict[str, McpServer] = {}
    agent_command: tuple[str, ...] = ()
    """For the ACP runner."""
    describes_late: bool = False
    """The agent may ask about a call before it has given all of its input, such as a command's folder."""

    @classmethod
    def of(cls, launch: Launch, **changes: object) -> "RunnerSpec":
        names = ("signal_dir", "read_only", "guarded", "model", "effort", "base_url", "tls")
        return cls.model_validate({name: getattr(launch, name) for name in names} | changes)

    def command(self, program: str, launch: Launch) -> Command:
        argv = runner(program, str(launch.scratch / "runner.json"))
        servers, variables = by_reference(launch)
        spec = self.model_copy(update={"mcp_servers": servers})
        return Command(argv, environment=variables, files={"runner.json": spec.model_dump_json()})


def receive() -> tuple[RunnerSpec, str]:
    """In the runner: the spec and the prompt."""
    spec = RunnerSpec.model_validate_json(Path(sys.argv[1]).read_bytes())
    return spec, sys.stdin.buffer.read().decode(errors="replace")

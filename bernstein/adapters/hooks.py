"""Having a CLI ask the run before each tool call."""

import inspect
import shlex
import sys

from bernstein.adapters.contract import Launch

PATIENCE = 2_000_000
"""In seconds. A hook that times out lets its call through, so this is nearly the most that Node can count."""


def python(launch: Launch, program: str, *arguments: str) -> tuple[str, ...]:
    """Deaf to PYTHONPATH, which leads into the worktree."""
    return (sys.executable, "-I", "-S", str(launch.scratch / program), *arguments)


def hook_command(launch: Launch, cli: str) -> str:
    """Only exit code 2 blocks a call, so every failure is made into that."""
    run = shlex.join(python(launch, "hook", str(launch.signal_dir), cli))
    return f"{run} || {{ echo ' (Bernstein did not allow this call.)' >&2; exit 2; }}"


def hook_entries(launch: Launch, cli: str, timeout: int = PATIENCE) -> list[dict[str, object]]:
    return [{"hooks": [{"type": "command", "command": hook_command(launch, cli), "timeout": timeout}]}]


def hook_files(launch: Launch) -> dict[str, str]:
    if not launch.guarded:
        return {}
    from bernstein import agent_requests
    from bernstein.adapters import hook_program

    return {
        "hook/__main__.py": inspect.getsource(hook_program),
        "hook/bernstein/__init__.py": "",
        "hook/bernstein/agent_requests.py": inspect.getsource(agent_requests),
    }

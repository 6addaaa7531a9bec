"""Pieces that many command lines share."""

import re
import sys
from pathlib import Path

from bernstein.adapters.contract import Launch
from bernstein.errors import BernsteinError

_ARGUMENT_LIMIT = 100_000
"""In bytes. Linux refuses one argument of 128 KiB."""


def option(flag: str, value: object) -> tuple[str, ...]:
    """The flag and its value, or nothing when there is no value."""
    return (flag, str(value)) if value else ()


def variable(name: str, value: str | None) -> dict[str, str]:
    return {name: value} if value else {}


def effort(launch: Launch, highest: str = "high") -> str | None:
    """The effort on the usual scale of low, medium and high. `highest` is the CLI's word for `max`."""
    return launch.effort and {"normal": "medium", "max": highest}.get(launch.effort, launch.effort)


def prompt_argument(launch: Launch) -> str:
    """The prompt, or a pointer to its file when it cannot be an argument."""
    prompt = launch.prompt
    if len(prompt.encode(errors="replace")) > _ARGUMENT_LIMIT or "\0" in prompt:
        return f"Your task is in the file {launch.scratch / 'prompt'}. Read all of it, then carry it out."
    # So that it is taken for neither a flag, a slash command nor a subcommand.
    return prompt if re.match(r"[^-/@].*\s", prompt, re.DOTALL) else f"Task: {prompt}"


def runner(name: str, *arguments: str) -> tuple[str, ...]:
    """Starts a bundled program. -P keeps modules in the worktree from standing in for ours."""
    return (sys.executable, "-P", "-m", f"bernstein.adapters.runners.{name}", *arguments)


def then_print(argv: tuple[str, ...], report: Path, *, as_one_line: bool = True) -> tuple[str, ...]:
    """For a CLI that writes its usage only to a file: prints that file once the CLI has ended."""
    show = 'tr -d "\\n" <"$0"' if as_one_line else 'cat "$0"'
    return (
        "sh",
        "-c",
        f'"$@"; code=$?; [ ! -f "$0" ] || {{ echo; {show}; echo; }}; exit $code',
        str(report),
        *argv,
    )


def required_model(launch: Launch, agent: str) -> str:
    if not launch.model:
        raise BernsteinError(
            f"`{agent}` has no default model here. Set `model` in bernstein.yaml or pass --model."
        )
    return launch.model

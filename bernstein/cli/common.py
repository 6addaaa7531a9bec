"""What the commands share. It loads the API only on use, since agents run `knowledge` without it."""

import os
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args, get_origin

import click

from bernstein.cli.text import say
from bernstein.config.fields import parse_duration, parse_money
from bernstein.errors import BernsteinError, DiskFull

if TYPE_CHECKING:
    import asyncio

    from bernstein.api.orchestrator import Orchestrator

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])

FIRST_REPOSITORY = ".sdd/repository"

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def in_repository(work: "Callable[[Orchestrator], Awaitable[_T]]", path: str = ".") -> _T:
    import asyncio

    import anyio

    from bernstein.api.orchestrator import Orchestrator

    async def opened() -> _T:
        asyncio.get_running_loop().set_exception_handler(_unless_cancelled)
        async with Orchestrator(path) as orchestrator:
            return await work(orchestrator)

    return anyio.run(opened)


def pass_orchestrator(
    command: Callable[..., Awaitable[int | None]], path: Callable[[], str] = lambda: "."
) -> Callable[..., None]:
    """For a command whose first argument is the repository's orchestrator. It may return an exit code."""

    @wraps(command)
    def opened(**parameters: Any) -> None:
        if code := in_repository(partial(command, **parameters), path()):
            sys.exit(code)

    return opened


def runs_repository() -> str:
    """A plan for several repositories may be started in a folder that is none, and leaves a link to one there."""
    return FIRST_REPOSITORY if os.path.islink(FIRST_REPOSITORY) and not is_in_repository() else "."


pass_runs_orchestrator = partial(pass_orchestrator, path=runs_repository)


def with_options(*options: Callable[[Any], Any]) -> Callable[[_F], _F]:
    def add(command: _F) -> _F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


tunnel_options = with_options(
    click.option(
        "--tunnel",
        metavar="KIND",
        help="Give it a public address: cloudflared, ngrok, tailscale or ssh:HOST[:PORT].",
    ),
    click.option("--tunnel-url", metavar="URL", help="Your own address for an ngrok or ssh tunnel."),
)


def run_flag(name: str) -> Callable[[_F], _F]:
    """The click option for a key of `Options`. Unless it is given, its value is None."""
    from bernstein.api.orchestrator import Options

    optional, metavar, about = get_args(Options.__annotations__[name])
    kind = get_args(optional)[0]
    forms: dict[object, dict[str, Any]] = {
        str: {},
        int: {"type": click.IntRange(1, 1000)},
        float: {"type": MONEY},
        bool: {"is_flag": True, "default": None},
        tuple: {"multiple": True, "callback": lambda _context, _option, values: values or None},
        Literal: {"type": click.Choice(get_args(kind))},
    }
    form = forms[get_origin(kind) or kind]
    return click.option(f"--{name.replace('_', '-')}", metavar=metavar or None, help=about, **form)


def is_given(parameter: str) -> bool:
    source = click.get_current_context().get_parameter_source(parameter)
    return source is click.core.ParameterSource.COMMANDLINE


def given_flags(*but: str) -> list[str]:
    """The options of this command line, to run the same command in another process."""
    context, flags = click.get_current_context(), []
    for option in context.command.params:
        if isinstance(option, click.Option) and (name := option.name) and is_given(name) and name not in but:
            values = context.params[name] if option.multiple else [context.params[name]]
            flag = max(option.opts, key=len)
            flags += [flag if value is True else f"{flag}={value}" for value in values]
    return flags


def _unless_cancelled(loop: "asyncio.AbstractEventLoop", context: dict[str, Any]) -> None:
    """Python 3.11 prints a traceback for each connection that a server closes by cancelling it."""
    import asyncio

    if not isinstance(context.get("exception"), asyncio.CancelledError):
        loop.default_exception_handler(context)


class _Parsed(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    def __init__(self, name: str, parse: Callable[[str], float]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return self._parse(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _parse_moment(text: str) -> float:
    try:
        return datetime.fromisoformat(time.strftime("%Y-%m-%d") if text == "today" else text).timestamp()
    except (ValueError, OverflowError):
        pass
    try:
        if text[-1:].isalpha():
            return time.time() - parse_duration(text)
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not `today`, a date such as 2026-03-01, or an age such as 12h or 7d.")


class _OutputFile(click.Path):
    """Checked before the work that it is to hold."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if value == "-":
            self.fail("Name a file: `-` does not mean standard output here.", param, ctx)
        if not path.exists() and not (path.name and path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            self.fail(f"{path.parent} is not a folder that can be written to.", param, ctx)
        real = Path(os.path.realpath(path))
        if real.parent.name == ".sdd" and real.name.startswith("audit."):
            self.fail(f"{path} is kept for the audit chain. Name another file.", param, ctx)
        return path


OUTPUT_FILE = _OutputFile(dir_okay=False, writable=True, readable=False)
MOMENT = _Parsed("when", _parse_moment)
MONEY = _Parsed("usd", lambda text: parse_money(text) or 0.0)
DURATION = _Parsed("time", parse_duration)


def project_root() -> Path:
    """The repository that the working directory is in, or else that directory."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if _is_repository(folder)), here)


def is_in_repository() -> bool:
    return _is_repository(project_root())


def _is_repository(folder: Path) -> bool:
    """As for git, an empty `.git` folder does not count."""
    return (folder / ".git").is_file() or (folder / ".git/HEAD").is_file()


@contextmanager
def explained() -> Iterator[None]:
    """How a command ends when it cannot go on: one clear message, and the exit code that scripts expect."""
    try:
        try:
            yield
        except BaseExceptionGroup as group:
            error: BaseException = group
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            raise error from None
    except BernsteinError as error:
        say(f"error: {error}", error=True)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        from bernstein.api.storage import means_disk_full

        say(f"error: {DiskFull() if means_disk_full(error) else error}", error=True)
        sys.exit(1)


format_option = click.option(
    "--format",
    metavar="NAME",
    help="Read the file as this kind of task list, where it could mean two things.",
)

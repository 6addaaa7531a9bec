"""`bernstein preview`."""

import signal
from dataclasses import asdict
from typing import Any

import anyio
import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import json_option, pass_orchestrator, run_flag, tunnel_options
from bernstein.cli.text import say, say_json_line, warn
from bernstein.errors import InputError


@click.command()
@click.argument("task", required=False)
@click.option(
    "--port", default=0, type=click.IntRange(0, 65535), metavar="N", help="By default, any free one."
)
@tunnel_options
@run_flag("sandbox")
@json_option
@pass_orchestrator
async def preview(orchestrator: Orchestrator, task: str | None, as_json: bool, **options: Any) -> None:
    """Run the project's dev server on TASK's work, landed or not, until stopped. Without TASK, on the target.

    It prints a link, which is the only way in.
    """
    if options["tunnel_url"] and not options["tunnel"]:
        raise InputError("--tunnel-url needs --tunnel.")
    shown = None

    def show(_: str = "") -> None:
        if shown and as_json:
            say_json_line(asdict(shown))
        elif shown:
            say(f"Preview of {task or 'the target'} at {shown.commit[:8]}, in {shown.folder}\n  {shown.link}")
            say(f"  {shown.public_link}\nCtrl-C ends it." if shown.public_link else "Ctrl-C ends it.")

    async def stop_on_signal() -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            await anext(signals)
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(stop_on_signal)
        say("Installing the packages and starting the dev server...", error=True)
        async with orchestrator.extension("preview").open(
            task,
            **options,
            on_output=lambda text: shown and say(text, error=True),
            on_public_link=show,
            warn=lambda text: warn([text]),
        ) as shown:
            show()
            await anyio.sleep_forever()

"""`live`: the dashboard, or a plain view where that cannot be shown."""

import sys
from functools import partial

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository
from bernstein.cli.foreground import OutputMode
from bernstein.cli.status import show_events
from bernstein.cli.summary import show_summary
from bernstein.cli.text import say
from bernstein.errors import InputError
from bernstein.plugins import missing


@click.command()
@click.option("--run", metavar="RUN", help="Open this earlier run, and not the latest.")
@click.option(
    "--theme", metavar="NAME", envvar="BERNSTEIN_THEME", help="Such as nord, gruvbox or textual-light."
)
@click.option("--classic", is_flag=True, help="Show the plain view of `bernstein run`.")
def live(run: str | None, theme: str | None, classic: bool) -> None:
    """Watch and steer the live run, or look through a finished one. Leaving never ends a run."""
    interactive = _can_take_keys() and not classic
    advice = missing("tui", "textual", "aiofiles") if interactive else None
    if interactive and not advice:
        from bernstein.extras.tui.app import open_dashboard

        sys.exit(in_repository(partial(open_dashboard, run=run, theme=theme)))
    if run:
        raise InputError(
            "--run is for the full dashboard; `bernstein recap RUN` works anywhere. "
            + (advice or "The dashboard needs a terminal, and no --classic.")
        )
    if advice:
        say(f"Showing the plain view and not the dashboard. {advice}", error=True)

    async def watch(orchestrator: Orchestrator) -> None:
        if OutputMode().has_terminal:
            from bernstein.cli.live_view import LiveView

            with LiveView(error=False) as view:
                await view.keep_fresh(orchestrator.status)
        else:
            await show_events(orchestrator, follow=True)
        show_summary(await orchestrator.status())

    in_repository(watch)


def _can_take_keys() -> bool:
    return OutputMode().has_terminal and sys.stdin.isatty()


dashboard = live

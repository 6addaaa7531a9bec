"""`status`: how the latest run stands."""

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository, json_option
from bernstein.cli.summary import show_summary
from bernstein.cli.text import say_json


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show how the latest run stands, whether or not it is live."""
    report = in_repository(Orchestrator.status)
    if as_json:
        say_json(report)
    else:
        show_summary(report, whole=True)

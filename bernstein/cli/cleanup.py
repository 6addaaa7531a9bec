"""`cleanup`."""

import click

from bernstein.cli.common import in_repository, json_option
from bernstein.cli.text import counted, say, say_json


@click.command()
@click.option(
    "--drop-unlanded", is_flag=True, help="Also delete all work that has not landed. This is final."
)
@json_option
def cleanup(drop_unlanded: bool, as_json: bool) -> None:
    """Remove spare workspaces and the transcripts of earlier runs. The audit log and unlanded work stay."""
    done = in_repository(lambda orchestrator: orchestrator.cleanup(drop_unlanded=drop_unlanded))
    if as_json:
        say_json(done)
        return
    what = (
        f"{counted(done.worktrees, 'workspace')} and the transcripts of {counted(done.runs, 'earlier run')}"
    )
    if done.worktrees or done.runs or done.freed_bytes:
        say(f"Removed {what}, freeing {done.freed_bytes / 1e6:.1f} MB.")
    else:
        say("There was no spare workspace or old transcript to remove.")
    for heading, names in (
        ("Dropped", done.dropped),
        ("Kept, since it has not landed (--drop-unlanded deletes it)", done.kept),
    ):
        if names:
            say("\n".join([f"{heading}:", *(f"  {name}" for name in names)]))

"""`token`."""

import time
from dataclasses import replace

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import DURATION, in_repository, json_option
from bernstein.cli.text import columns, duration, say, say_json
from bernstein.core.requests import find_task
from bernstein.errors import InputError
from bernstein.extras.server.tokens import Grant, Role, Tokens


def tokens_of(orchestrator: Orchestrator) -> Tokens:
    orchestrator.check_is_user()
    return Tokens(orchestrator.root, orchestrator.environment)


def tokens_here() -> Tokens:
    async def of(orchestrator: Orchestrator) -> Tokens:
        return tokens_of(orchestrator)

    return in_repository(of)


@click.group()
def token() -> None:
    """Make, list or revoke the server's tokens. A running server follows at once."""


@token.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["viewer", "operator", "admin"]), help="By default, viewer.")
@click.option("--task", metavar="TASK", help="In place of a role: only for working on this task.")
@click.option("--ttl", type=DURATION, help="How long it lasts, such as 12h. By default, until it is revoked.")
@json_option
def create(name: str, role: Role | None, task: str | None, ttl: float | None, as_json: bool) -> None:
    """Print a new token. NAME is what the journal calls its holder."""
    if role and task:
        raise InputError("Give either --role or --task.")
    if not 0 < len(name) <= 200 or not name.isprintable() or (ttl is not None and ttl <= 0):
        raise InputError("A token needs a name of one short line, and a --ttl above zero if any.")

    async def issue(orchestrator: Orchestrator) -> tuple[str, Grant]:
        grant = Grant(name, role or "viewer", expires_at=ttl and time.time() + ttl)
        if task:
            run = orchestrator.history.latest_run()
            grant = replace(grant, role="agent", run=run.id, task=find_task(run, task).id)
        return tokens_of(orchestrator).issue(grant)

    secret, grant = in_repository(issue)
    if as_json:
        say_json({**grant.shown(), "token": secret})
    else:
        say(secret)


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """Show the tokens that hold. The tokens themselves are not kept."""
    grants, now = tokens_here().all(), time.time()
    if as_json:
        say_json([grant.shown() for grant in grants])
        return
    rows = [
        (
            it.short_id,
            it.name,
            it.role,
            it.kind,
            it.task or "",
            f"in {duration(it.expires_at - now)}" if it.expires_at else "never",
        )
        for it in grants
    ]
    heading = ("ID", "NAME", "ROLE", "KIND", "TASK", "EXPIRES")
    say(
        "\n".join(columns([heading, *rows], ""))
        if rows
        else "There are none. `bernstein token create NAME` makes one."
    )


@token.command()
@click.argument("name", metavar="ID_OR_NAME")
def revoke(name: str) -> None:
    """End a token, with the sessions and leases' tokens that came from it."""
    say(f"Revoked {tokens_here().revoke(name).name}.")

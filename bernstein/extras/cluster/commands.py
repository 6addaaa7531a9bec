"""`worker`."""

import logging
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

import anyio
import click
from pydantic import ValidationError

from bernstein.cli.text import one_line, say
from bernstein.errors import InputError
from bernstein.extras.cluster.settings import Cluster, ClusterSettings, need_temporal, resolve_settings
from bernstein.runtime.keychain import stored_keys


@click.command()
@click.option(
    "--remote",
    "address",
    envvar="BERNSTEIN_CLUSTER_ADDRESS",
    metavar="HOST:PORT",
    required=True,
    help="The Temporal server.",
)
@click.option(
    "--git-remote",
    metavar="URL",
    help="The repository that code travels through.",
)
@click.option(
    "--slots",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Run N agents and N gates at a time.",
)
@click.option(
    "--agent",
    "agents",
    metavar="NAME",
    multiple=True,
    help="Offer only this agent. Repeat it for more.",
)
@click.option("--sandbox", metavar="NAME", help="The sandbox for runs that ask for none.")
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="bernstein-worker",
    show_default=True,
    help="Where it keeps its repository and worktrees.",
)
@click.option("--name", metavar="NAME", help="Its name in transcripts. No two workers may share one.")
@click.option(
    "--drain",
    type=click.FloatRange(0, 86400),
    default=0,
    metavar="SECONDS",
    help="Let jobs finish for this long when told to stop.",
)
@click.option("--namespace", metavar="NAME", help="Temporal's namespace, if not `default`.")
@click.option("--pool", metavar="NAME", help="Serve the runs of this pool, if not `bernstein`.")
@click.option("--tls", is_flag=True, help="Use TLS. Any option below, or an API key, does too.")
@click.option("--tls-ca", metavar="FILE", help="The authority behind the server's certificate.")
@click.option("--tls-cert", metavar="FILE", help="This machine's certificate.")
@click.option("--tls-key", metavar="FILE", help="Its private key.")
@click.option("--tls-server-name", metavar="NAME", help="The name in the server's certificate.")
@click.option("--spiffe-socket", metavar="PATH", help="Take certificates from this SPIFFE Workload API.")
def worker(
    slots: int,
    agents: tuple[str, ...],
    sandbox: str | None,
    folder: Path,
    name: str | None,
    drain: float,
    **cluster: Any,
) -> None:
    """Run agents and gates for `bernstein run --remote ADDRESS`, with this machine's programs and keys.

    Whoever can reach the Temporal namespace and push to the git remote can run commands here. An API key is
    read from BERNSTEIN_CLUSTER_API_KEY. --git-remote, --namespace, --pool and the TLS options have such
    variables too, and that of --remote is BERNSTEIN_CLUSTER_ADDRESS.
    """
    if name is not None and not (name.isprintable() and 0 < len(name) <= 100):
        raise InputError("--name must be 1 to 100 printable characters.")
    settings = _settings(cluster)
    need_temporal()
    settings.tls_source.load()
    from bernstein.extras.cluster.worker.capabilities import agents_to_offer
    from bernstein.extras.cluster.worker.service import WorkerOptions, serve

    environment = {**os.environ, **stored_keys(["*"], os.environ)}
    offered = agents_to_offer(agents, environment, in_images=sandbox not in (None, "worktree", "bubblewrap"))
    options = WorkerOptions(folder.resolve(), slots, offered, name, sandbox, drain)

    async def until_stopped() -> None:
        stop = anyio.Event()
        async with anyio.create_task_group() as group:
            group.start_soon(_heed_signals, stop)
            await serve(settings, options, environment, stop, _log)
            group.cancel_scope.cancel()

    # The SDK warns, with a traceback, of each job that is given up.
    logging.getLogger("temporalio").setLevel(logging.ERROR)
    anyio.run(until_stopped)


def _settings(given: dict[str, Any]) -> ClusterSettings:
    try:
        cluster = Cluster(**{key: value for key, value in given.items() if value})
    except ValidationError:
        raise InputError("--pool must be up to 64 letters, digits, hyphens and underscores.") from None
    return resolve_settings(cluster, Path.cwd(), os.environ)


async def _heed_signals(stop: anyio.Event) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async for _ in signals:
            if stop.is_set():  # The reaper ends the jobs.
                sys.stdout.flush()
                os._exit(130)
            stop.set()


def _log(text: str) -> None:
    say(f"{time.strftime('%H:%M:%S')} {one_line(text)}")

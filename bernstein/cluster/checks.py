"""Finding out, before any money is spent, that the cluster answers and what its workers can do."""

import contextlib
import secrets
import sys
from collections.abc import Mapping
from dataclasses import asdict

import anyio

from bernstein.cluster.depot import Depot
from bernstein.cluster.dispatch import for_workers
from bernstein.cluster.formats import Answer, Errand, Order
from bernstein.cluster.link import ClusterError, Link, link_of, need_temporal
from bernstein.config.model import Overrides, Settings
from bernstein.errors import InputError
from bernstein.git.command import text
from bernstein.git.repository import Repository
from bernstein.process import command
from bernstein.sandboxes.checks import Survey

_ROLL_CALL = (sys.executable, "-P", "-m", "bernstein.cluster.rollcall")
_LONGEST = 1000


async def check_cluster(
    settings: Settings, repository: Repository, environment: Mapping[str, str], overrides: Overrides
) -> Survey:
    link = link_of(settings.cluster, repository.root, environment)
    head = await repository.resolve("HEAD")
    if settings.sandbox.airgap:
        raise InputError(
            "The airgap profile cannot vouch for other machines. Run without it, or without a cluster."
        )
    if (
        settings.worktree_setup.lfs
        and head
        and b"filter=lfs" in (await repository.read(head, ".gitattributes") or b"")
    ):
        raise InputError(
            "Files in Git LFS do not travel to workers. Set worktree_setup.lfs to false to work on their "
            "pointers, or run without a cluster."
        )
    if settings.permissions.in_force:
        raise InputError(
            "`permissions` judges a tool call by the links and folders of this machine, so it cannot hold an "
            "agent on a worker. Remove it and use `sandbox`, or run without a cluster."
        )
    need_temporal()
    order = Order("probe", for_workers(settings), request={"by_flag": bool(overrides.sandbox)})
    answers = await _ask_workers(order, link, repository, head, environment)
    if not answers:
        raise ClusterError(
            f"No worker of the pool `{link.pool}` is connected to {link.address}. On another machine, run: "
            f"bernstein worker --remote {link.address} --pool {link.pool} --git-remote URL"
        )
    if unfit := [f"The worker {it.worker} cannot take part. {it.problem}" for it in answers if it.problem]:
        raise ClusterError(
            "\n".join([*unfit, "Mend it or stop it, or it would fail the jobs that it takes."])
        )
    return survey_of(answers)


def survey_of(answers: list[Answer]) -> Survey:
    survey = Survey(only_images=True)
    for answer in answers:
        survey.programs.update(answer.programs)
        survey.agents.update(answer.agents)
        survey.warnings += (f"On the worker {answer.worker}: {it}" for it in answer.warnings)
        for name, value in answer.variables.items():
            if survey.variables.setdefault(name, value) != value:
                survey.warnings.append(
                    f"Workers differ in {name}. Routing and model_policy go by {survey.variables[name]}."
                )
    return survey


async def _ask_workers(
    order: Order, link: Link, repository: Repository, head: str | None, environment: Mapping[str, str]
) -> list[Answer]:
    """A commit goes the way that a job's will, which also gives every worker the history."""
    job = f"check-{secrets.token_hex(10)}"
    depot = Depot(repository.git, link, job)
    commit = await depot.wrap(order, await repository.empty_tree(), head)
    await depot.send(commit)
    try:
        if head:
            with contextlib.suppress(ClusterError):  # Another run may be moving it too.
                await depot.stock(head)
        errand = Errand(job, "", asdict(link), "", {}).encode()
        done = await command.run(
            [*_ROLL_CALL, commit], cwd=repository.root, env=environment, stdin=errand, timeout=_LONGEST
        )
    finally:
        with anyio.move_on_after(10, shield=True), contextlib.suppress(ClusterError):
            await depot.clear()
    if done.code:
        raise ClusterError(text(done.stderr).strip().rpartition("\n")[2])
    return [Answer.decode(line) for line in done.stdout.splitlines()]

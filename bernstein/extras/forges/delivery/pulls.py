"""From a run to its pull request, and finding out beforehand whether there could be one."""

from dataclasses import dataclass

from bernstein.errors import BernsteinError, InputError
from bernstein.extras.forges.clients.forge import Forge, Pull
from bernstein.extras.forges.delivery.description import body_of, title_of
from bernstein.extras.forges.delivery.finished import FinishedRun
from bernstein.extras.forges.delivery.markup import Marker, marker_of
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult
from bernstein.extras.forges.publishing import own_branch
from bernstein.plan.model import Plan


@dataclass(frozen=True)
class PullOptions:
    """What is not given comes from the settings and the run."""

    base: str | None = None
    branch: str | None = None
    title: str | None = None
    draft: bool | None = None
    labels: tuple[str, ...] = ()
    opening: str = ""
    """Markdown of our own, for the top of the body."""
    rebase: bool = False
    """Rebuild the run's commits on the remote's base."""
    is_partial: bool = False
    """Tasks of the run did not land in another repository."""


async def our_marker(forge: Forge, pull: Pull) -> Marker | None:
    marker = marker_of(pull.body) if pull.author.id == (await forge.me()).id else None
    return marker if marker and marker.kind == "pull" else None


async def base_for(
    session: ForgeSession, asked: str | None, run: FinishedRun | None = None
) -> tuple[str, str]:
    """The branch to merge into, and its tip on the remote."""
    upstream, settings = await session.upstream(), session.settings.forge
    base = asked or settings.base
    if not base and run and run.branch.startswith((settings.branch_prefix, "bernstein/")):
        # A branch of ours was made from the user's, which is then where the work belongs.
        source = run.target if run.target != run.branch else await session.repository.current_branch()
        tip = await session.fetch(source) if source and source != run.branch else None
        if source and tip and await _began_on(session, source, run):
            return source, tip
    base = base or await upstream.forge.default_branch()
    if tip := await session.fetch(base):
        return base, tip
    raise BernsteinError(
        f"{upstream.remote.name} has no branch {base}. Push it, or name another with --base."
    )


async def _began_on(session: ForgeSession, branch: str, run: FinishedRun) -> bool:
    """The user may have switched branches since."""
    default = await (await session.upstream()).forge.default_branch()
    contains = session.repository.contains
    return await contains(f"refs/heads/{branch}", run.state.base) and (
        branch == default or not await contains(f"refs/heads/{default}", run.state.base)
    )


def check_ready(run: FinishedRun) -> None:
    if run.report.state == "running":
        raise BernsteinError("The run is still live. Wait for its end, or use `bernstein stop`.")
    if not any(task.status == "closed" for task in run.report.tasks):
        raise BernsteinError(
            f"Run {run.report.run_id} landed nothing. `bernstein status` says why, "
            "and `bernstein pr RUN` takes an earlier run."
        )


async def deliver(session: ForgeSession, run: FinishedRun, wanted: PullOptions) -> StageResult:
    """Push the run's work and open its pull request, or bring that up to date."""
    forge, repository = (await session.upstream()).forge, session.repository
    base, base_tip = await base_for(session, wanted.base, run)
    head, commit, is_whole_branch = await _head(session, run, wanted, base)
    marker = Marker("pull", {"plan": run.plan, "commit": commit[:12]})
    earlier = await forge.pulls_from(head)
    pull = next((it for it in earlier if it.state == "open"), None)
    for past in () if pull else earlier:
        if await our_marker(forge, past) == marker:
            return StageResult(f"This work was proposed in {past.url}, which is {past.state}.", pull=past)
    if await repository.contains(base_tip, commit):
        return StageResult(f"{base} has all of this work already, so there is nothing to propose.")
    if pull and wanted.base and pull.base != wanted.base:
        raise InputError(f"{pull.url} is open from {head} into {pull.base}. For another, add --branch NAME.")
    if pull and (wanted.title or wanted.draft is not None):
        session.say(f"warning: {pull.url} is open already, so it keeps its title and whether it is a draft.")
    own = {*run.commits, *(await session.landed_on(run.branch) if is_whole_branch else ())}
    pushed = await session.push(commit, head, own)
    body = f"{body_of(run, session.mask, wanted.opening)}\n\n{marker}"
    if pull is None:
        draft = session.settings.forge.draft if wanted.draft is None else wanted.draft
        draft = draft or wanted.is_partial or not run.is_whole
        pull = await forge.open_pull(
            head, base, wanted.title or title_of(run, session.mask), body, draft=draft
        )
        await session.record("opened", pull.url, str(marker))
        text = f"Opened {'a draft, ' if draft else ''}{pull.url}"
    elif (before := await our_marker(forge, pull)) and before != marker and _describes(pull, before, run):
        await forge.describe(pull, body)
        await session.record("updated", pull.url, str(marker))
        text = f"Updated {pull.url}"
    else:
        text = f"Pushed to {pull.url}" if pushed else f"{pull.url} is up to date."
    has = {name.lower() for name in pull.labels}
    labels = {name.lower(): name for name in (*session.settings.pr_labels, *wanted.labels)}
    if missing := [name for key, name in labels.items() if key not in has]:
        await forge.label(pull, missing)
    return StageResult(text, pull=pull)


def _describes(pull: Pull, marker: Marker, run: FinishedRun) -> bool:
    """Runs whose tasks came one by one all have the same, empty plan."""
    return marker["plan"] == run.plan and bool(run.state.plan.tasks or run.report.run_id in pull.body)


async def _head(
    session: ForgeSession, run: FinishedRun, wanted: PullOptions, base: str
) -> tuple[str, str, bool]:
    """The branch to push to (never the base or the default), the commit, and whether that is a branch's tip."""
    repository = session.repository
    kept_off = (base, await (await session.upstream()).forge.default_branch())
    is_shared = run.branch in kept_off
    head = wanted.branch or (
        own_branch(run.state.plan, session.settings, session.mask) if is_shared else run.branch
    )
    if not wanted.branch and is_shared and not run.state.plan.tasks:
        head = session.settings.forge.branch_prefix + run.report.run_id
    if head in kept_off or not await repository.is_branch_name(head):
        raise InputError(f"A pull request cannot come from {head!r}. Name a new branch with --branch.")
    tip = await repository.resolve(f"refs/heads/{run.branch}")
    if tip and not is_shared:
        return head, tip, True
    # What the user has committed on top since is not the run's, and stays here.
    newest = (
        await repository.git.output("merge-base", "--independent", *run.commits[-1000:])
        if run.commits
        else ""
    )
    if len(newest.split()) != 1:
        raise BernsteinError(
            f"The commits of run {run.report.run_id} are not on one branch, so none is pushed."
        )
    return head, newest, False


async def check_publishable(
    session: ForgeSession, plan: Plan | None, target: str | None = None, *, fresh: bool = False
) -> None:
    """For a run with `--merge pr`. `plan` is None if it has yet to be made."""
    repository, settings = session.repository, session.settings
    default, default_tip = await session.check_login()
    tasks = plan.tasks if plan else ()
    new = own_branch(plan or Plan(name="goal", tasks=()), settings, session.mask, fresh=fresh)
    branch = target or new
    is_shared = branch in (default, settings.forge.base)
    head = new if is_shared else branch
    theirs = await session.check_push(head)
    start = await repository.resolve(f"refs/heads/{branch}") or await repository.resolve("HEAD")
    # A story's pull request is built on the remote's base, whatever its run began with.
    if start is None or (settings.forge.per == "story" and any(task.story for task in tasks)):
        return
    names = {task.id for task in tasks}
    own = await session.landed_on(branch, names if is_shared else None)
    remote = settings.forge.remote
    await session.check_nothing_private(
        start,
        own,
        "Push them first, or start from a branch without them: "
        f"`git switch -c NAME {remote}/{settings.forge.base or default}`.",
    )
    if theirs and not await repository.contains(start, theirs):
        landed = {it.task for it in await repository.landings(start, default_tip or start)}
        if not tasks or any(task.id not in landed and not task.done for task in tasks):
            raise BernsteinError(
                f"{remote}/{head} has commits that this run would not build on, and nothing is ever force-pushed. "
                f"Get them with `git fetch {remote} {head}:{branch}`, or land on another branch with --target NAME."
            )

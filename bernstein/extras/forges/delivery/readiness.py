"""Finding out, before any money is spent, whether a run's work could be published."""

from bernstein.errors import BernsteinError
from bernstein.extras.forges.delivery.session import ForgeSession
from bernstein.extras.forges.publishing import own_branch
from bernstein.plan.model import Plan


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

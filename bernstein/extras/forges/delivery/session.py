"""What every stage works with: the orchestrator, the forge, the remote, and the journal of what we post."""

import contextlib
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import anyio.to_thread
import httpx

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.config.load import Config
from bernstein.config.merge import effective
from bernstein.config.model import Overrides, Settings
from bernstein.core import events as ev
from bernstein.core.approvals import awaited, pending
from bernstein.core.state import RunState
from bernstein.core.statuses import MOVING
from bernstein.errors import BernsteinError
from bernstein.extras.forges.clients.forge import Forge, Pull
from bernstein.extras.forges.clients.http import Web
from bernstein.extras.forges.clients.registry import open_forge, open_tracker
from bernstein.extras.forges.clients.sites import Site, issue_at, site_of
from bernstein.extras.forges.delivery.errors import BudgetSpent, Held, Interrupted, Unanswered, Unpushed
from bernstein.extras.forges.publishing import Busy, publishing_of
from bernstein.forges.contract import Access, ForgeError, TicketList, Tracker
from bernstein.git.command import GitError
from bernstein.git.remote import Remote, address_of
from bernstein.git.repository import BranchGone
from bernstein.http_client import client_options
from bernstein.plan.model import Plan
from bernstein.redaction import Redactor
from bernstein.runtime.report import Report
from bernstein.runtime.run import Run
from bernstein.sandboxes.hosts import HostRule
from bernstein.text import clean, counted, money

Attend = Callable[[Callable[[Orchestrator], Awaitable[Run]]], Awaitable[Report]]
"""Starts a run and stays with it until it has ended."""


@dataclass(frozen=True)
class StageResult:
    """How one stage ended."""

    text: str
    exit_code: int = 0
    is_last: bool = False
    """Nothing more can come of trying again."""
    pull: Pull | None = None


@dataclass(frozen=True)
class Upstream:
    """The repository's own forge."""

    site: Site
    forge: Forge
    remote: Remote


class ForgeSession:
    def __init__(
        self,
        orchestrator: Orchestrator,
        client: httpx.AsyncClient,
        environment: Mapping[str, str],
        options: Options,
        attend: Attend | None,
        say: Callable[[str], None],
    ) -> None:
        self.orchestrator, self.environment, self.options, self.say = orchestrator, environment, options, say
        self.settings: Settings = effective(Config(orchestrator.settings), {}, Overrides(**options)).settings
        self.repository = publishing_of(orchestrator).repository
        self.web = Web(client, Redactor(environment), self._check_address)
        self.mask = self.web.mask
        self._attend = attend
        self._upstream: Upstream | None = None

    async def upstream(self) -> Upstream:
        if self._upstream is None:
            settings = self.settings.forge
            site = site_of(await address_of(self.repository, settings.remote), settings)
            forge = open_forge(self.web, site, self.environment)
            remote = Remote(self.repository, settings.remote, site.url, forge.git_login, self.mask)
            self._upstream = Upstream(site, forge, remote)
        return self._upstream

    async def tracker(self, url: str) -> Tracker | TicketList:
        own = None
        # A ticket may be read in a repository that is on no forge.
        with contextlib.suppress(BernsteinError):
            own = await self.upstream()
        found = issue_at(url, own.site) if own else None
        if own and found and found[0].is_same(own.site):
            return own.forge.issue(found[1])
        access = Access(self.web, self.environment, self.settings.forge.trackers)
        return open_tracker(url, access, own.site if own else None)

    async def check_login(self) -> tuple[str, str | None]:
        """So that no money is spent on work that could not be delivered. Gives the default branch and its tip."""
        forge = (await self.upstream()).forge
        await forge.me()
        default = await forge.default_branch()
        return default, await self.fetch(default)

    async def check_push(self, branch: str) -> str | None:
        """Raises if git or the forge can tell that a push would be refused. Gives the branch's tip on the remote."""
        upstream = await self.upstream()
        tip = await self.fetch(branch)
        try:
            if commit := tip or await self.repository.resolve("HEAD"):
                await upstream.remote.check_push(commit, branch)
        except GitError as error:
            raise Held(
                f"{branch} cannot be pushed to {upstream.remote.name}: {_gist(error)}. "
                "Use a token or an SSH key that may write to the repository."
            ) from None
        for question in (
            upstream.forge.missing_access,
            partial(upstream.forge.protection, branch, exists=bool(tip), signed=await self._signs()),
        ):
            try:
                if reason := await question():
                    raise Held(reason)
            except ForgeError as error:  # An old forge, or one that tells only its administrators.
                if error.transient:
                    raise
        return tip

    async def _signs(self) -> bool:
        said = await self.repository.git.output("config", "--type=bool", "commit.gpgSign", ok=(0, 1))
        return said == "true"

    async def landed_on(self, branch: str, tasks: Collection[str] | None = None) -> set[str]:
        """The very commits that runs here have landed on it. A trailer would survive the user's amending."""

        def read() -> set[str]:
            lines = list(self.orchestrator.audit.lines(types=["run.started", "change.landed"]))
            runs = {it.run for it in lines if it.type == "run.started" and it.data["target"] == branch}
            landings = (it for it in lines if it.type == "change.landed" and it.run in runs)
            return {it.data["commit"] for it in landings if tasks is None or it.task in tasks}

        return await anyio.to_thread.run_sync(read) if self.orchestrator.history.state().run else set()

    async def check_nothing_private(self, commit: str, own: Collection[str], advice: str) -> None:
        """Raises if pushing the commit would publish any but our `own`."""
        remote = (await self.upstream()).remote
        try:
            private = await remote.unpublished(commit, besides=own)
        except GitError as error:
            raise Held(f"The branches of {remote.name} could not be listed: {_gist(error)}.") from None
        if private:
            shown = await self.repository.git.output("log", "--no-walk", "--format=%h %s", *private[-5:])
            rows = "".join(f"  {clean(self.mask(row))[:100]}\n" for row in shown.split("\n"))
            raise Unpushed(
                f"This would publish {counted(len(private), 'commit')} that you have not pushed to "
                f"{remote.name}:\n{rows}{advice}"
            )

    def check_free(self, branch: str) -> None:
        """Starting a run would end the agents of one that was interrupted, and that is the user's to decide."""
        latest = self.orchestrator.history.state().run
        if self.orchestrator.is_live:
            raise Busy("Another run is live in this repository, so this has to wait for its end.")
        if latest and latest.agents and not latest.target.startswith(branch):
            raise Busy("An interrupted run still has agents. First `bernstein resume` or `bernstein stop`.")

    def check_user_is_not_asked(self) -> None:
        """For work that the forge asks for. Its run would take the place of the user's, with its cards and answers."""
        run = self.orchestrator.history.state().run
        if run is None or self._is_own(run):
            return
        if awaited(run, time.time()):
            raise Busy("The latest run waits for an approval, so this waits too. See `bernstein pending`.")
        if run.answered_since_end and any(it.status in MOVING for it in run.tasks.values()):
            raise Busy("The latest run has yet to act on an answer, so this waits for `bernstein resume`.")

    def check_budget(self, branch: str) -> None:
        """A run that can start no agent would use up an attempt or an approval. An interrupted one has work to land."""
        latest, limit = self.orchestrator.history.state().run, self.orchestrator.settings.daily_budget
        if (
            latest is None
            or limit is None
            or (latest.target == branch and latest.state in ("running", "stopped"))
        ):
            return
        if latest.today.spent_at(time.time()) >= limit:
            raise BudgetSpent(f"The daily_budget of {money(limit)} is spent. Wait for tomorrow, or raise it.")

    async def run(self, plan: Plan, branch: str, start: str, options: Options | None = None) -> Report:
        """Land a plan on a branch, which is made at `start` if it is new."""
        self.check_free(branch)
        await self._act_on_late_answer(branch)
        self._check_answered()  # Only the latest run's cards can be answered.
        if not await self.repository.resolve(f"refs/heads/{branch}"):
            await self.repository.create_branch(branch, start)
        given: Options = {**(options or {}), **self.options, "merge": "direct"}
        report = await self.attend(
            partial(Orchestrator.start, plan=plan, target=branch, with_backlog=False, **given)
        )
        self._check_answered()
        return report

    def _is_own(self, run: RunState) -> bool:
        """Whether a stage started it."""
        is_ours = run.target.startswith(self.settings.forge.branch_prefix)
        return is_ours and not run.with_backlog and run.overrides.merge == "direct"

    def _own_ended_run(self) -> RunState | None:
        """The latest run, if a stage started it and it ended with work left."""
        run = self.orchestrator.history.state().run
        return run if run and self._is_own(run) and run.state == "failed" else None

    def _check_answered(self) -> None:
        if (run := self._own_ended_run()) and not run.answered_since_end:
            for card in pending(run, time.time()):
                if card.digest in run.card_deadlines:  # Any other offers a way out of a failure.
                    raise Unanswered(card.task or card.id)

    async def _act_on_late_answer(self, branch: str) -> None:
        """An answer holds only in its own run, so that goes on before one on another branch takes its place."""
        run = self._own_ended_run()
        if run and run.answered_since_end and run.target != branch:
            with contextlib.suppress(BranchGone):
                await self.attend(Orchestrator.resume)

    async def attend(self, begin: Callable[[Orchestrator], Awaitable[Run]]) -> Report:
        report = await (self._attend(begin) if self._attend else (await begin(self.orchestrator)).wait())
        if report.state == "stopped":
            raise Interrupted
        return report

    async def fetch(self, branch: str) -> str | None:
        """The branch's tip on the remote, or None if there is no such branch."""
        remote = (await self.upstream()).remote
        try:
            return await remote.fetch(branch)
        except GitError as error:
            raise Held(
                f"{branch} could not be fetched from {remote.name}: {_gist(error)}. "
                f"Check that `git fetch {remote.name}` works without a prompt."
            ) from None

    async def push(self, commit: str, branch: str, own: Collection[str]) -> bool:
        """Of the commits that the remote lacks, only our `own` are ever sent."""
        upstream = await self.upstream()
        await self.check_nothing_private(
            commit,
            own,
            "Push them first. For a run's own pull request, `bernstein pr --rebase` leaves them out.",
        )
        try:
            pushed = await upstream.remote.push(commit, branch)
        except GitError as error:
            raise BernsteinError(
                f"{branch} could not be pushed to {upstream.remote.name}: {_gist(error)}. "
                "The work is kept. Check that this login may push, and that no rule protects that branch."
            ) from None
        if pushed:
            await self.record(
                "pushed", f"{upstream.site.url}/{upstream.site.repository}", f"{commit} {branch}"
            )
        return pushed

    async def record(
        self, action: Literal["pushed", "opened", "updated", "commented"], url: str, subject: str
    ) -> None:
        try:
            await publishing_of(self.orchestrator).record(ev.Published(action, url, subject))
        except BernsteinError as error:
            self.say(f"warning: The journal does not say that we {action} {url}. {error}")

    def _check_address(self, url: str) -> None:
        sandbox, place = self.settings.sandbox, httpx.URL(url)
        port = place.port or (443 if place.scheme == "https" else 80)
        if sandbox.airgap and not any(
            HostRule.parse(it).covers(place.host, port) for it in sandbox.allow_hosts
        ):
            raise BernsteinError(
                f"The air gap does not let us reach {place.host}:{port}. Add it to sandbox.allow_hosts."
            )


def _gist(error: GitError) -> str:
    """What the server said, if it said anything, without git's framing."""
    lines = [line.strip() for line in error.said.splitlines()]
    chosen = [line for line in lines if line.startswith("remote:")] or lines
    said = (re.sub(r"^(?:(?:remote|error|fatal):\s*)+", "", line) for line in chosen)
    return " ".join(filter(None, said))[-600:].rstrip(".")


@contextlib.asynccontextmanager
async def open_forge_session(
    orchestrator: Orchestrator,
    options: Options | None = None,
    *,
    attend: Attend | None = None,
    say: Callable[[str], None] = lambda _text: None,
) -> AsyncIterator[ForgeSession]:
    """`options` are for the runs that it starts."""
    environment = await publishing_of(orchestrator).credentials()
    given: Options = {name: it for name, it in (options or {}).items() if it is not None}  # type: ignore[assignment]
    async with httpx.AsyncClient(**client_options(30)) as client:
        yield ForgeSession(orchestrator, client, environment, given, attend, say)

"""What every stage works with: the orchestrator, the forge, the remote, and the journal of what we post."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import httpx

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.api.publishing import Busy
from bernstein.api.report import Report
from bernstein.api.run import Run
from bernstein.config.load import Config
from bernstein.config.merge import effective
from bernstein.config.model import Overrides, Settings
from bernstein.core import events as ev
from bernstein.errors import BernsteinError
from bernstein.forges.contract import Forge
from bernstein.forges.http import Web
from bernstein.forges.registry import open_forge
from bernstein.forges.sites import Site, site_of
from bernstein.git.remote import Remote, address_of
from bernstein.plan.model import Plan
from bernstein.redaction import Redactor
from bernstein.sandboxes.hosts import Rule

Attend = Callable[[Callable[[Orchestrator], Awaitable[Run]]], Awaitable[Report]]
"""Starts a run and stays with it until it has ended."""


class Interrupted(BernsteinError):
    exit_code = 130

    def __init__(self) -> None:
        super().__init__(
            "The run was stopped, and its work is not pushed. The same command goes on from there."
        )


@dataclass(frozen=True)
class Step:
    """How one stage ended."""

    text: str
    exit_code: int = 0
    is_last: bool = False
    """Nothing more can come of trying again."""


@dataclass(frozen=True)
class Home:
    """The repository's own forge."""

    site: Site
    forge: Forge
    remote: Remote


class Courier:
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
        self.repository = orchestrator.publishing.repository
        self.web = Web(client, Redactor(environment), self._check_address)
        self.mask = self.web.mask
        self._attend = attend
        self._home: Home | None = None

    async def home(self) -> Home:
        if self._home is None:
            settings = self.settings.forge
            site = site_of(await address_of(self.repository, settings.remote), settings)
            forge = open_forge(self.web, site, self.environment)
            remote = Remote(self.repository, settings.remote, site.url, forge.git_login, self.mask)
            self._home = Home(site, forge, remote)
        return self._home

    async def check_login(self) -> None:
        """So that no money is spent on work that could not be delivered."""
        forge = (await self.home()).forge
        await forge.me()
        await forge.default_branch()

    def check_free(self, branch: str) -> None:
        """Starting a run would end the agents of one that was interrupted, and that is the user's to decide."""
        records = self.orchestrator.records
        latest = records.state().run
        if records.is_live():
            raise Busy("Another run is live in this repository, so this has to wait for its end.")
        if latest and latest.live and not latest.target.startswith(branch):
            raise Busy("An interrupted run still has agents. First `bernstein resume` or `bernstein stop`.")

    async def run(self, plan: Plan, branch: str, start: str, options: Options | None = None) -> Report:
        """Land a plan on a branch, which is made at `start` if it is new."""
        self.check_free(branch)
        if not await self.repository.resolve(f"refs/heads/{branch}"):
            await self.repository.create_branch(branch, start)
        given: Options = {**(options or {}), **self.options, "merge": "direct"}
        return await self.see_through(
            partial(Orchestrator.start, plan=plan, target=branch, with_backlog=False, **given)
        )

    async def see_through(self, begin: Callable[[Orchestrator], Awaitable[Run]]) -> Report:
        report = await (self._attend(begin) if self._attend else (await begin(self.orchestrator)).wait())
        if report.state == "stopped":
            raise Interrupted
        return report

    async def push(self, commit: str, branch: str) -> bool:
        home = await self.home()
        if pushed := await home.remote.push(commit, branch):
            await self.record("pushed", f"{home.site.url}/{home.site.repository}", f"{commit} {branch}")
        return pushed

    async def record(
        self, action: Literal["pushed", "opened", "updated", "commented"], url: str, subject: str
    ) -> None:
        try:
            await self.orchestrator.publishing.record(ev.Published(action, url, subject))
        except BernsteinError as error:
            self.say(f"warning: The journal does not say that we {action} {url}. {error}")

    def _check_address(self, url: str) -> None:
        sandbox, place = self.settings.sandbox, httpx.URL(url)
        port = place.port or (443 if place.scheme == "https" else 80)
        if sandbox.airgap and not any(Rule.parse(it).covers(place.host, port) for it in sandbox.allow_hosts):
            raise BernsteinError(
                f"The air gap does not let us reach {place.host}:{port}. Add it to sandbox.allow_hosts."
            )


@contextlib.asynccontextmanager
async def open_courier(
    orchestrator: Orchestrator,
    options: Options | None = None,
    *,
    attend: Attend | None = None,
    say: Callable[[str], None] = lambda _text: None,
) -> AsyncIterator[Courier]:
    """`options` are for the runs that it starts."""
    environment = await orchestrator.publishing.credentials()
    given: Options = {name: it for name, it in (options or {}).items() if it is not None}  # type: ignore[assignment]
    async with httpx.AsyncClient(timeout=30, headers={"User-Agent": "bernstein"}) as client:
        yield Courier(orchestrator, client, environment, given, attend, say)

"""Checking, before any money is spent, that every agent that a run could use can be used."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

import anyio.to_thread

from bernstein.adapters.contract import Profile
from bernstein.adapters.registry import Registry
from bernstein.config.model import Overrides, Settings
from bernstein.core import routing
from bernstein.core.agent_reports import Usage
from bernstein.core.state import role_for
from bernstein.core.values import OUTSIDE, ModelOption, Purpose, ReviewAgents, Route
from bernstein.errors import BernsteinError, InputError
from bernstein.extension import extensions
from bernstein.plan.model import Task
from bernstein.runtime.credentials import Credentials
from bernstein.runtime.keychain import connected
from bernstein.runtime.preflight import budgets, model_policy
from bernstein.runtime.prices import cost_at
from bernstein.text import listed

_POLICY_FIX = "Choose another with --cli or --model, or change model_policy in bernstein.yaml."


class AvailableAgents:
    def __init__(
        self,
        settings: Settings,
        overrides: Overrides,
        environment: Mapping[str, str],
        which: Callable[[str], str | None],
        on_workers: Collection[str] = (),
    ) -> None:
        """In cluster mode, `environment` describes the workers', and `on_workers` names their agents."""
        self._on_workers = on_workers
        self.settings, self.overrides = settings, overrides
        self.warnings: dict[str, None] = {}
        self._environment, self._which = environment, which
        self._registry = Registry(settings)
        self.credentials = Credentials(settings, environment, connected(environment))
        self.candidates: tuple[ModelOption, ...] = ()
        self.review_agents: ReviewAgents = {}
        self._checked: dict[Route, Profile] = {}

    def settle(self, tasks: Iterable[Task]) -> None:
        """Turn `cli: auto` into an agent, find those that can review, and vet every task."""
        tasks = list(tasks)
        if self.settings.model_policy.denied_providers:
            model_policy.check_spelling(self.settings.model_policy, self._registry.names())
        if self.settings.cli == "auto":
            chosen = self._choose() or next(
                (route.cli for route in self._routes(tasks) if route.cli != "auto"), None
            )
            self.settings = self.settings.model_copy(update={"cli": chosen or self._nobody()})
        self._check_reviewers()
        if summarizer := self.settings.knowledge.summarizer:
            self.check(routing.pinned(self.settings, summarizer))
        for route in routing.fallbacks(self.settings):
            self.check(route, fallback=True)
        # Of thousands of tasks, only a few differ in what matters here.
        kinds = {
            (
                t.role,
                t.cli,
                t.model,
                t.effort,
                t.mcp_servers,
                t.tests_first,
                bool(routing.review_instructions(t)),
            ): t
            for t in tasks
        }
        self.candidates = tuple(map(self._judged, self._routes_to_choose_from(kinds.values())))
        for task in kinds.values():
            self._vet_agents(task)
        self.review_agents = self._review_agents()
        for task in kinds.values():
            self._vet_review(task)

    def vet(self, task: Task) -> None:
        for extension in extensions():
            extension.check_task(self.settings, task)
        self._vet_agents(task)
        self._vet_review(task)

    def _vet_agents(self, task: Task) -> None:
        reviewers = routing.named_reviewers(self.settings, task)
        testing = self.settings.tests_first if task.tests_first is None else task.tests_first
        for purpose in (Purpose.WORK, Purpose.RESOLVE, *([Purpose.TEST] if testing else [])):
            for route in self._options(task, purpose):
                self._vet_route(
                    task, role_for(task, purpose), route, [] if purpose is Purpose.TEST else reviewers
                )

    def _vet_review(self, task: Task) -> None:
        asked_for = self.settings.review.in_force == "always" or routing.review_instructions(task)
        agents = {routing.route_for(self.settings, self.overrides, task).cli, self.settings.cli}
        can_review = any(self.review_agents.get(cli) is not None for cli in agents)
        if asked_for and not (self.settings.review.reviewers or can_review):
            raise InputError(f"Task {task.id} needs a reviewer. Name one under `review` in bernstein.yaml.")

    def _review_agents(self) -> ReviewAgents:
        """An agent that speaks plain text may bury its verdict in other output, so it reviews only if it is named."""
        routes = list(self._checked) or [routing.pinned(self.settings)]  # An open run may have no task yet.
        if (role := self.settings.roles.get("reviewer")) and self.settings.review.in_force != "off":
            try:
                self.check(route := routing.pinned(self.settings, role))
                routes.append(route)
            except BernsteinError as error:
                self.warnings[f"roles.reviewer is not used for reviews. {error}"] = None
        found: ReviewAgents = {}
        for cli in dict.fromkeys(route.cli for route in routes if route.cli != OUTSIDE):
            found[cli] = None
            if self._registry.get(cli).profile.capabilities.channel != "text":
                usual = map(self._judged, self._usual_routes(cli))
                found[cli] = tuple(it.route.model for it in usual if it.route.model and not it.removed)
        return found

    def _usual_routes(self, cli: str) -> list[Route]:
        """A model that the user chose for the CLI itself is a pin, and leaves no other."""
        profile = self._registry.get(cli).profile
        if any(self._environment.get(f"{it.upper()}_MODEL") for it in (cli, profile.provider)):
            return []
        return [Route(cli=cli, model=model) for model in profile.tiers]

    def _options(self, task: Task, purpose: Purpose) -> list[Route]:
        fitting = routing.candidates_for(self.settings, self.overrides, self.candidates, task, purpose)
        if fitting and all(it.removed for it in fitting):
            causes = "; ".join(
                f"{listed([str(it.route) for it in fitting if it.removed == cause])}: {cause}"
                for cause in dict.fromkeys(it.removed for it in fitting)
            )
            raise InputError(f"model_policy leaves no model for {task.title[:80]!r}. {causes}. {_POLICY_FIX}")
        pin = routing.route_for(self.settings, self.overrides, task, purpose)
        if pin.cli == OUTSIDE and self.settings.permissions.in_force:
            raise InputError(
                f"Task {task.id} is for an outside worker, which cannot be held to `permissions`."
            )
        return [it.route for it in fitting if not it.removed] or ([] if pin.cli == OUTSIDE else [pin])

    def _vet_route(self, task: Task, role: str, route: Route, reviewers: list[Route]) -> None:
        profile = self.check(route)
        policy = self.settings.roles.get(role)
        self._check_mcp(profile, (*task.mcp_servers, *(policy.mcp_servers if policy else ())))
        for reviewer in reviewers:
            if routing.same_model(route.model, reviewer.model) or str(route) == str(reviewer):
                raise InputError(
                    f"Task {task.id} would be reviewed by {reviewer}, the model that writes it. "
                    "Name a different model under `review` in bernstein.yaml."
                )

    def _routes_to_choose_from(self, tasks: Iterable[Task]) -> list[Route]:
        """The user's candidates, and the usual models of each other agent that the run may use."""
        settings = self.settings
        if settings.routing.mode == "off":
            return []
        listed = [routing.pinned(settings, choice) for choice in settings.routing.candidates]
        named = [settings.cli, *(role.cli for role in settings.roles.values()), *(task.cli for task in tasks)]
        usual = []
        for cli in dict.fromkeys(named):
            if cli and cli not in ("auto", OUTSIDE, *(route.cli for route in listed)):
                usual += self._usual_routes(cli)
        return [*listed, *usual]

    def _judged(self, route: Route) -> ModelOption:
        profile = self._registry.get(route.cli).profile
        return ModelOption(route, model_policy.objection(self.settings, profile, route, self._environment))

    def check(self, route: Route, *, fallback: bool = False) -> Profile:
        if route.cli == OUTSIDE:
            raise InputError(
                "Outside workers cannot plan or review. Name an agent under `planner` and `review`."
            )
        profile = self._checked.get(route) or self._registry.get(route.cli).profile
        if why := model_policy.objection(self.settings, profile, route, self._environment, fallback=fallback):
            raise InputError(f"model_policy does not allow {route}: {why}. {_POLICY_FIX}")
        if route in self._checked:
            return profile
        for extension in extensions():
            extension.check_agent(self.settings, profile)
        if route.base_url and not profile.capabilities.base_url:
            raise InputError(
                f"{profile.name} cannot be pointed at a base_url. Remove it, or choose another agent."
            )
        if route.api_key_env and not (profile.key_variable and self._environment.get(route.api_key_env)):
            cause = "is not set" if profile.key_variable else f"cannot be given to {profile.name}"
            raise BernsteinError(f"api_key_env names {route.api_key_env}, which {cause}.")
        if self._on_workers and profile.name not in self._on_workers:
            raise BernsteinError(
                f"No worker has the agent {profile.name}. They offer: {', '.join(sorted(self._on_workers))}. "
                f"Install it on one ({profile.install}) and restart that worker, or choose another with --cli."
            )
        if not self._on_workers and not self._registry.installed(route.cli, self._which):
            raise BernsteinError(
                f"The agent {profile.name} is not installed: `{profile.binary}` is not on PATH. "
                f"Install it ({profile.install}), or choose another with --cli."
            )
        if not self._on_workers and (missing := [it for it in profile.needs if not self._which(it)]):
            raise BernsteinError(
                f"The agent {profile.name} needs `{missing[0]}`, which is not on PATH. "
                "Install it, or choose another agent with --cli."
            )
        for name, can in (("model", profile.capabilities.model), ("effort", profile.capabilities.effort)):
            if getattr(route, name) and not can:
                self.warnings[f"{profile.name} cannot be told which {name} to use, so it uses its own."] = (
                    None
                )
        budgets.check_countable(
            self.settings,
            profile,
            self.credentials.account(profile),
            route,
            self._environment,
            on_workers=bool(self._on_workers),
        )
        self._checked[route] = profile
        return profile

    async def price(self, route: Route, reported: str | None, usage: Usage) -> float | None:
        profile = self._registry.get(route.cli).profile
        known = (
            self.settings,
            profile,
            self.credentials.account(profile),
            route,
            self._environment,
            reported,
        )
        rates = partial(budgets.rates_for, *known, listed=usage.tokens > 0)
        return cost_at(await anyio.to_thread.run_sync(rates), usage)

    def variables(self) -> set[str]:
        """Those that belong to the run's agents."""
        names = {name for profile in self._checked.values() for name in profile.variables}
        if self.settings.cli not in ("auto", OUTSIDE):  # A run that is open for tasks may have none yet.
            names |= set(self._registry.get(self.settings.cli).profile.variables)
        return names | {route.api_key_env for route in self._checked if route.api_key_env}

    def _routes(self, tasks: Iterable[Task]) -> Iterable[Route]:
        return (routing.route_for(self.settings, self.overrides, task) for task in tasks)

    def _choose(self) -> str | None:
        if self.settings.generic:
            return "generic"
        first = doubtful = None
        prefer = self.settings.model_policy.prefer
        for name in self._registry.first_installed(self._which):
            profile = self._registry.get(name).profile
            if not self._is_allowed(profile):
                continue
            if self.credentials.account(profile).problem:
                doubtful = doubtful or name
            elif prefer in (None, profile.provider, name):
                return name
            else:
                first = first or name
        return first or doubtful

    def _nobody(self) -> str:
        policy = self.settings.model_policy
        which = (
            " that model_policy allows"
            if policy.allowed_providers is not None or policy.denied_providers or policy.local_only
            else ""
        )
        raise BernsteinError(
            f"No coding agent{which} is installed. Install one, such as Claude Code "
            f"({self._registry.get('claude').profile.install}). `bernstein agents` lists them, "
            "and `bernstein demo` needs none."
        )

    def _is_allowed(self, profile: Profile) -> bool:
        route = Route(cli=profile.name)
        at_home = (
            model_policy.is_local(profile, route, self._environment)
            or not self.settings.model_policy.local_only
        )
        return at_home and model_policy.provider_is_allowed(self.settings, profile)

    def _check_reviewers(self) -> None:
        routes = [routing.pinned(self.settings, choice) for choice in self.settings.review.reviewers]
        if len({(self.check(route).provider, route.base_url) for route in routes}) < len(routes):
            raise InputError(
                "The second reviewer under `review` must be from another provider than the first."
            )

    def _check_mcp(self, profile: Profile, servers: tuple[str, ...]) -> None:
        for name in servers:
            if name not in self.settings.mcp_servers and not any(
                name in it.mcp_servers for it in extensions()
            ):
                raise InputError(
                    f"There is no MCP server {name!r}. Add it under `mcp_servers` in bernstein.yaml."
                )
        if servers and not profile.capabilities.mcp:
            self.warnings[f"{profile.name} cannot be given MCP servers, so it works without them."] = None

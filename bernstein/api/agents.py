"""Checking, before any money is spent, that every agent that a run could use can be used."""

from collections.abc import Callable, Iterable, Mapping

from bernstein.adapters.contract import Profile
from bernstein.adapters.registry import Registry
from bernstein.config.model import AgentChoice, Overrides, Review, Settings
from bernstein.core import routing
from bernstein.core.values import Purpose, Route
from bernstein.errors import BernsteinError, InputError
from bernstein.plan.model import Task
from bernstein.runtime.credentials import has_key, has_subscription


class Roster:
    def __init__(
        self,
        settings: Settings,
        overrides: Overrides,
        environment: Mapping[str, str],
        which: Callable[[str], str | None],
    ) -> None:
        self.settings, self.overrides = settings, overrides
        self.warnings: dict[str, None] = {}
        self._environment, self._which = environment, which
        self._registry = Registry(settings)
        self._checked: dict[Route, Profile] = {}

    def settle(self, tasks: Iterable[Task]) -> None:
        """Turn `cli: auto` into an agent, give review signals a reviewer, and vet every task."""
        tasks = list(tasks)
        if self.settings.cli == "auto":
            chosen = self._choose() or next(
                (route.cli for route in self._routes(tasks) if route.cli != "auto"), None
            )
            self.settings = self.settings.model_copy(update={"cli": chosen or self._nobody()})
        judged = [task for task in tasks if routing.review_instructions(task)]
        if judged and not self.settings.review.reviewers:
            self.settings = self.settings.model_copy(update={"review": self._default_review(judged)})
        self._check_reviewers()
        for route in routing.fallbacks(self.settings):
            self.check(route)
        # Of thousands of tasks, only a few differ in what matters here.
        kinds = {
            (t.role, t.cli, t.model, t.effort, t.mcp_servers, bool(routing.review_instructions(t))): t
            for t in tasks
        }
        for task in kinds.values():
            self.vet(task)

    def vet(self, task: Task) -> None:
        reviewers = routing.reviewers_for(self.settings, task)
        if routing.review_instructions(task) and not reviewers:
            raise InputError(f"Task {task.id} needs a reviewer. Name one under `review` in bernstein.yaml.")
        for purpose, role in ((Purpose.WORK, task.role), (Purpose.RESOLVE, "resolver")):
            route = routing.route_for(self.settings, self.overrides, task, purpose)
            profile = self.check(route)
            if not profile.capabilities.edits:
                raise InputError(f"{route.cli} has no tools to edit with, so it cannot do task {task.id}.")
            policy = self.settings.roles.get(role)
            self._check_mcp(profile, (*task.mcp_servers, *(policy.mcp_servers if policy else ())))
            for reviewer in reviewers:
                if routing.same_model(route.model, reviewer.model) or str(route) == str(reviewer):
                    raise InputError(
                        f"Task {task.id} would be reviewed by {reviewer}, the model that writes it. "
                        "Name a different model under `review` in bernstein.yaml."
                    )

    def check(self, route: Route) -> Profile:
        if route in self._checked:
            return self._checked[route]
        profile = self._registry.get(route.cli).profile
        if not self._is_allowed(profile):
            raise InputError(
                f"model_policy does not allow {profile.name}, whose provider is {profile.provider}."
            )
        if route.base_url and not profile.capabilities.base_url:
            raise InputError(
                f"{profile.name} cannot be pointed at a base_url. Remove it, or choose another agent."
            )
        if route.api_key_env and not (profile.key_variable and self._environment.get(route.api_key_env)):
            cause = "is not set" if profile.key_variable else f"cannot be given to {profile.name}"
            raise BernsteinError(f"api_key_env names {route.api_key_env}, which {cause}.")
        if not self._registry.installed(route.cli, self._which):
            raise BernsteinError(
                f"The agent {profile.name} is not installed: `{profile.binary}` is not on PATH. "
                f"Install it ({profile.install}), or choose another with --cli."
            )
        for name, can in (("model", profile.capabilities.model), ("effort", profile.capabilities.effort)):
            if getattr(route, name) and not can:
                self.warnings[f"{profile.name} cannot be told which {name} to use, so it uses its own."] = (
                    None
                )
        if (
            not route.api_key_env
            and has_key(profile, route, self._environment)
            and has_subscription(profile, self._environment)
        ):
            self.warnings[
                f"{profile.key_variable} is set, so {profile.name} will bill that key and not your subscription. "
                "Unset it to use the subscription."
            ] = None
        self._checked[route] = profile
        return profile

    def variables(self) -> set[str]:
        """Those that belong to the run's agents."""
        names = {name for profile in self._checked.values() for name in profile.variables}
        return names | {route.api_key_env for route in self._checked if route.api_key_env}

    def _routes(self, tasks: Iterable[Task]) -> Iterable[Route]:
        return (routing.route_for(self.settings, self.overrides, task) for task in tasks)

    def _choose(self) -> str | None:
        if self.settings.generic:
            return "generic"
        first = None
        prefer = self.settings.model_policy.prefer
        for name in self._registry.first_installed(self._which):
            profile = self._registry.get(name).profile
            if self._is_allowed(profile) and prefer in (None, profile.provider, name):
                return name
            first = first or (name if self._is_allowed(profile) else None)
        return first

    def _nobody(self) -> str:
        policy = self.settings.model_policy
        which = (
            " that model_policy allows"
            if policy.allowed_providers is not None or policy.denied_providers
            else ""
        )
        raise BernsteinError(
            f"No coding agent{which} is installed. Install one, such as Claude Code "
            f"({self._registry.get('claude').profile.install}). `bernstein agents` lists them, "
            "and `bernstein demo` needs none."
        )

    def _is_allowed(self, profile: Profile) -> bool:
        policy, names = self.settings.model_policy, {profile.provider, profile.name}
        if policy.allowed_providers is not None and names.isdisjoint(
            map(str.lower, policy.allowed_providers)
        ):
            return False
        return names.isdisjoint(map(str.lower, policy.denied_providers))

    def _default_review(self, tasks: list[Task]) -> Review:
        """One of the agent's usual models that writes none of these tasks."""
        authors = [route.model for route in self._routes(tasks)]
        tiers = self._registry.get(self.settings.cli).profile.tiers
        # An unpinned agent uses one of its stronger models, so the weakest is the safe choice then.
        for model in reversed(tiers) if all(authors) else tiers[:1]:
            if not any(routing.same_model(model, author) for author in authors):
                return Review(reviewers=(AgentChoice(model=model),), signals_only=True)
        return Review()

    def _check_reviewers(self) -> None:
        routes = [routing.pinned(self.settings, choice) for choice in self.settings.review.reviewers]
        if len({(self.check(route).provider, route.base_url) for route in routes}) < len(routes):
            raise InputError(
                "The second reviewer under `review` must be from another provider than the first."
            )

    def _check_mcp(self, profile: Profile, servers: tuple[str, ...]) -> None:
        for name in servers:
            if name not in self.settings.mcp_servers:
                raise InputError(
                    f"There is no MCP server {name!r}. Add it under `mcp_servers` in bernstein.yaml."
                )
        if servers and not profile.capabilities.mcp:
            self.warnings[f"{profile.name} cannot be given MCP servers, so it works without them."] = None

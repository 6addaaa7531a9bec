"""Which keys an agent gets, and so who is billed."""

import os
import subprocess
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from bernstein.adapters.contract import Account, Profile
from bernstein.adapters.providers import cloud_of_model
from bernstein.config.model import Settings
from bernstein.core.values import Route
from bernstein.process.environment import for_agent, select

LARGEST_FILE = 32 << 20
KEYCHAIN_SECONDS = 5


class Credentials:
    def __init__(
        self, settings: Settings, environment: Mapping[str, str], connected: Collection[str] = ()
    ) -> None:
        """`connected` are the variables for which `bernstein connect` has stored a key."""
        self._settings, self._environment, self._connected = settings, environment, connected
        self._accounts: dict[str, Account] = {}

    def account(self, profile: Profile) -> Account:
        """Read once, before a run starts."""
        if profile.name not in self._accounts:
            self._accounts[profile.name] = profile.account(_Home(self._environment))
        return self._accounts[profile.name]

    def withheld(self, profile: Profile, route: Route, role: str = "") -> list[str]:
        """Keys that would be billed in place of a subscription, and that the user did not ask for."""
        if route.base_url:  # Without the key, the subscription's token would be sent there.
            return []
        named = select(self._environment, (*self._passed(role), *self._connected))
        keys = self.account(profile).billed_instead
        return [name for name in keys if self._environment.get(name) and name not in named]

    def for_agent(self, profile: Profile, route: Route, role: str = "") -> dict[str, str]:
        own = (*profile.variables, *self.account(profile).variables, *cloud_of_model(route.model))
        variables = for_agent(self._environment, (*own, *self._passed(role)))
        for name in self.withheld(profile, route, role):
            variables.pop(name, None)
        if profile.key_variable and route.api_key_env:
            variables[profile.key_variable] = self._environment.get(route.api_key_env, "")
        return variables

    def shares_a_login(self, profile: Profile, route: Route) -> bool:
        saved = self.account(profile).saved_login
        return saved and not self.for_agent(profile, route).get(profile.key_variable or "")

    def login_advice(self, profile: Profile, route: Route) -> str:
        if cloud := self.account(profile).cloud:
            return cloud.login
        if not route.api_key_env and (keys := self.withheld(profile, route)):
            return f"{profile.login}. Or, to bill {keys[0]} and not your subscription, add it to pass_env"
        return profile.login

    def _passed(self, role: str) -> tuple[str, ...]:
        policy = self._settings.roles.get(role)
        return (*self._settings.pass_env, *(policy.pass_env if policy else ()))


class _Home:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = variables

    def path(self, name: str) -> Path:
        return Path(self.variables.get("HOME", ""), name)

    def read(self, path: Path) -> str:
        try:
            if path.is_absolute() and path.is_file() and path.stat().st_size < LARGEST_FILE:
                return path.read_text(encoding="utf-8-sig", errors="replace")
        except (OSError, ValueError):
            pass
        return ""

    def real_path(self, path: Path) -> str:
        return os.path.realpath(path)

    def in_keychain(self, service: str, account: str | None = None) -> bool:
        """Without `-w` no secret is read, so macOS shows no dialog."""
        if sys.platform == "darwin":
            argv = ["security", "find-generic-password", "-s", service, *(["-a", account] if account else [])]
            path = os.pathsep.join([self.variables.get("PATH", os.defpath), "/usr/bin"])
            try:
                done = subprocess.run(
                    argv,
                    env={"PATH": path, "HOME": self.variables.get("HOME", "")},
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=KEYCHAIN_SECONDS,
                )
            except (OSError, subprocess.TimeoutExpired):
                return False
            return done.returncode == 0
        return False

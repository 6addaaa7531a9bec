"""Adapters by name. Each is imported only when it is asked for."""

from collections.abc import Callable, Iterator
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from bernstein.adapters.contract import Adapter
from bernstein.config.model import Settings
from bernstein.errors import BernsteinError, InputError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Which = Callable[[str], str | None]

_MODULES = {"claude": "clis.claude"}
_ALIASES = {"claude-code": "claude"}
_GENERIC_EXAMPLE = """\
The agent `generic` needs a command. Add this to bernstein.yaml:

generic:
  command: my-agent --yes   # gets the prompt on standard input and edits its working directory
  pass_env: [MY_API_KEY]"""


class Registry:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def get(self, name: str) -> Adapter:
        name = _ALIASES.get(name, name)
        adapter: Adapter
        if name in _MODULES:
            adapter = import_module(f"bernstein.adapters.{_MODULES[name]}").ADAPTER
            return adapter
        if name == "generic":
            from bernstein.adapters.generic import Generic

            if self._settings.generic is None:
                raise InputError(_GENERIC_EXAMPLE)
            return Generic(self._settings.generic)
        if name in self._plugins:
            try:
                adapter = self._plugins[name].load()
            except Exception as error:
                raise BernsteinError(f"The plugin for the agent `{name}` did not load: {error}") from error
            return adapter
        from difflib import get_close_matches

        nearest = get_close_matches(name, self.names(), n=1)
        hint = f"Did you mean `{nearest[0]}`?" if nearest else "`bernstein agents` lists them."
        raise InputError(f"There is no agent named `{name}`. {hint}")

    def names(self) -> list[str]:
        return list(dict.fromkeys([*_MODULES, *self._plugins, "generic"]))

    def installed(self, name: str, which: Which) -> bool:
        if name == "generic":
            return self._settings.generic is not None
        return which(self.get(name).profile.binary) is not None

    def first_installed(self, which: Which) -> Iterator[str]:
        yield from (name for name in _MODULES if self.installed(name, which))
        yield from (name for name in self._plugins if self.installed(name, which))

    @cached_property
    def _plugins(self) -> dict[str, "EntryPoint"]:
        from importlib.metadata import entry_points

        return {point.name: point for point in entry_points(group="bernstein.adapters")}

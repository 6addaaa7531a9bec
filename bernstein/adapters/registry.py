"""Adapters by name. Each is imported only when it is asked for."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import cast

from bernstein import plugins
from bernstein.adapters.contract import Adapter
from bernstein.config.model import Settings
from bernstein.config.reader.suggest import nearest
from bernstein.errors import BernsteinError, InputError

GROUP = "bernstein.adapters"

Which = Callable[[str], str | None]

# In order of preference, as module:attribute. The catalog comes after these, and then plugins.
_CLIS = {
    "claude": "clis.claude:ADAPTER",
    "codex": "clis.codex:ADAPTER",
    "gemini": "clis.gemini:ADAPTER",
    "opencode": "clis.opencode:ADAPTER",
    "copilot": "clis.copilot:ADAPTER",
    "qwen": "clis.qwen:ADAPTER",
    "droid": "clis.droid:ADAPTER",
    "cline": "clis.cline:ADAPTER",
    "kilo": "clis.opencode:KILO",
    "aider": "clis.aider:ADAPTER",
    "pi": "clis.pi:ADAPTER",
    "continue": "clis.continue_cli:ADAPTER",
    "mini-swe-agent": "clis.mini_swe_agent:ADAPTER",
    "cursor": "clis.cursor:ADAPTER",
    "ralphex": "clis.ralphex:ADAPTER",
    "composio": "clis.composio:ADAPTER",
}
_RUNNERS = {
    "acp:gemini": "acp:GEMINI",
    "acp:opencode": "acp:OPENCODE",
    "openai-agents": "endpoints:AGENTS_SDK",
    "openai": "endpoints:OPENAI",
    "ollama": "endpoints:OLLAMA",
}
_GENERIC = ("generic", "acp:generic")
_AMBIGUOUS_BINARIES = frozenset(
    ("pi", "mini", "goose", "forge", "amp", "q", "grok", "hermes", "vibe", "acli", "muse", "ao")
)
"""These names often belong to other programs, such as a database migrator or a text editor."""
ALIASES = {
    "claude-code": "claude",
    "gemini-cli": "gemini",
    "qwen-code": "qwen",
    "github-copilot": "copilot",
    "kilocode": "kilo",
    "cn": "continue",
    "mini": "mini-swe-agent",
    "openai-compatible": "openai",
    "acp": "acp:generic",
    "charm": "crush",
    "cursor-agent": "cursor",
    "agy": "antigravity",
    "mistral": "vibe",
    "devin-terminal": "devin",
    "letta-code": "letta",
    "ao": "composio",
    "q-dev": "amazon-q",
}
_GENERIC_EXAMPLE = """\
The agent `{name}` needs a command. Add this to bernstein.yaml:

generic:
  command: my-agent --yes   # runs in the worktree; see docs/reference/agents.md
  pass_env: [MY_API_KEY]"""


class Registry:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def get(self, name: str) -> Adapter:
        known = _usual_spelling(name)
        if place := _CLIS.get(known) or _RUNNERS.get(known):
            module, _, attribute = place.partition(":")
            return cast(Adapter, getattr(import_module(f"bernstein.adapters.{module}"), attribute))
        if known in _GENERIC:
            return self._generic(known)
        if known in self._catalog:
            return self._catalog[known]
        if name in self._plugins:
            return self._plugin(name)
        near = nearest(known, self.names())
        hint = f"Did you mean `{near}`?" if near else "`bernstein agents` lists them."
        raise InputError(f"There is no agent named `{name}`. {hint}")

    def names(self) -> list[str]:
        return list(dict.fromkeys([*_CLIS, *self._catalog, *self._plugins, *_RUNNERS, *_GENERIC]))

    def installed(self, name: str, which: Which) -> bool:
        if _usual_spelling(name) in _GENERIC:
            return self._settings.generic is not None
        if _usual_spelling(name) == "openai-agents":
            return find_spec("agents") is not None
        try:
            return which(self.get(name).profile.binary) is not None
        except InputError:
            raise
        except BernsteinError:  # a broken plugin; `get` says why
            return False

    def first_installed(self, which: Which) -> Iterator[str]:
        """The agents that `cli: auto` may pick, best first."""
        for name in self._candidates():
            with suppress(BernsteinError):  # a broken plugin matters only to those who name it
                binary = self.get(name).profile.binary
                if binary not in _AMBIGUOUS_BINARIES and which(binary):
                    yield name
        if self._settings.generic:
            yield "generic"

    def _candidates(self) -> Iterator[str]:
        yield from _CLIS
        yield from (name for name in self.names() if name not in (*_CLIS, *_RUNNERS, *_GENERIC))

    def _generic(self, name: str) -> Adapter:
        from bernstein.adapters.simple import Generic

        if self._settings.generic is None:
            raise InputError(_GENERIC_EXAMPLE.format(name=name))
        generic = Generic(self._settings.generic)
        if name == "generic":
            return generic
        from bernstein.adapters.acp import OverAcp

        return OverAcp(generic.profile, generic.command)

    def _plugin(self, name: str) -> Adapter:
        adapter = plugins.load(GROUP, name)
        try:
            _ = adapter.profile.binary, adapter.command, adapter.parser
        except AttributeError as error:
            raise plugins.BrokenPlugin(GROUP, name, error) from error
        return cast(Adapter, adapter)

    @cached_property
    def _catalog(self) -> Mapping[str, Adapter]:
        from bernstein.adapters.catalog import CATALOG

        return CATALOG

    @cached_property
    def _plugins(self) -> list[str]:
        return plugins.names(GROUP)


def _usual_spelling(name: str) -> str:
    name = name.lower().replace("_", "-")
    return ALIASES.get(name, name)

"""The task server, for a program that embeds it."""

from importlib import import_module

from bernstein.extras.server.options import Options, require_extra

# These load on first use, so that a missing extra is reported with how to add it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from bernstein.extras.server.app import App, open_app
    from bernstein.extras.server.listening import Listener, open_server

__all__ = ["App", "Listener", "Options", "open_app", "open_server"]

_HOMES = {"App": "app", "open_app": "app", "Listener": "listening", "open_server": "listening"}


def _load(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bernstein.server' has no attribute {name!r}")
    require_extra()
    return getattr(import_module(f"bernstein.extras.server.{_HOMES[name]}"), name)


if not TYPE_CHECKING:  # A type checker that saw it would accept any misspelt name.
    __getattr__ = _load

"""The task server: REST, server-sent events, A2A and the web dashboard, over one `Orchestrator`."""

from importlib import import_module
from importlib.util import find_spec

from bernstein.errors import BernsteinError
from bernstein.server.options import Options

# These load on first use, so that tokens and units work without the extra.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from bernstein.server.app import App, open_app
    from bernstein.server.listening import Listener, open_server

__all__ = ["App", "Listener", "Options", "open_app", "open_server"]

_HOMES = {"App": "app", "open_app": "app", "Listener": "listening", "open_server": "listening"}


def require_extra() -> None:
    if not all(map(find_spec, ("fastapi", "hypercorn", "prometheus_client"))):
        raise BernsteinError(
            "The server needs the `server` extra. In Bernstein's checkout, run: pip install '.[server]'\n"
            "Or from its git repository: pip install 'bernstein[server] @ git+URL'"
        )


def _load(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bernstein.server' has no attribute {name!r}")
    require_extra()
    return getattr(import_module(f"bernstein.server.{_HOMES[name]}"), name)


if not TYPE_CHECKING:  # A type checker that saw it would accept any misspelt name.
    __getattr__ = _load

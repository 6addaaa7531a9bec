"""Finding a backend by its name."""

from importlib import import_module
from typing import cast

from bernstein.errors import InputError
from bernstein.sandboxes.contract import SandboxBackend, SandboxError

GROUP = "bernstein.sandbox_backends"
_BUILT_IN = {"bubblewrap": "bubblewrap", "docker": "containers", "podman": "containers"}


def backend_named(name: str) -> SandboxBackend:
    if name in _BUILT_IN:
        module = import_module(f"bernstein.sandboxes.{_BUILT_IN[name]}")
        return cast(SandboxBackend, getattr(module, name.upper()))
    from importlib.metadata import entry_points

    installed = entry_points(group=GROUP)
    if name not in installed.names:
        known = ", ".join(["worktree", *_BUILT_IN, *sorted(installed.names)])
        raise InputError(
            f"There is no sandbox backend {name!r}. Choose one of {known}, or install a package that adds it."
        )
    try:
        return cast(SandboxBackend, installed[name].load())
    except Exception as error:
        raise SandboxError(f"The sandbox backend {name} could not be loaded: {error!r}") from error

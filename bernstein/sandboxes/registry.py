"""Finding a backend by its name."""

from importlib import import_module
from typing import cast

from bernstein import plugins
from bernstein.errors import InputError
from bernstein.extension import extensions
from bernstein.sandboxes.contract import SandboxBackend

GROUP = "bernstein.sandbox_backends"
_BUILT_IN = {"bubblewrap": "bubblewrap", "docker": "containers", "podman": "containers", "ssh": "ssh"}


def backend_named(name: str) -> SandboxBackend:
    if name in _BUILT_IN:
        module = import_module(f"bernstein.sandboxes.{_BUILT_IN[name]}")
        return cast(SandboxBackend, getattr(module, name.upper()))
    added = {key: it for extension in extensions() for key, it in extension.sandbox_backends().items()}
    if (backend := added.get(name) or plugins.load(GROUP, name)) is None:
        known = ", ".join(["worktree", *_BUILT_IN, *added, *plugins.names(GROUP)])
        raise InputError(
            f"There is no sandbox backend {name!r}. Choose one of {known}, or install a package that adds it."
        )
    return cast(SandboxBackend, backend)

"""Sandboxes elsewhere that carry a checkout's label, and that none of its jobs accounts for."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bernstein.config.sandbox import NO_SANDBOX, SandboxSettings
from bernstein.errors import BernsteinError
from bernstein.sandboxes import bridge_config
from bernstein.sandboxes.contract import Policy
from bernstein.sandboxes.dispatch import label_for
from bernstein.sandboxes.registry import backend_named
from bernstein.sandboxes.remote import RemoteBackend


@dataclass
class Removal:
    destroyed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def remove(root: Path, used: Iterable[SandboxSettings], jobs: Iterable[Path]) -> Removal:
    """`jobs` are the folders of those that may still want their sandboxes. It blocks."""
    done, in_use = Removal(), set()
    for folder in jobs:
        with contextlib.suppress(OSError):
            in_use.add(
                bridge_config.SandboxBridgeConfig.decode((folder / bridge_config.FILE).read_bytes()).spec.name
            )
    places = {
        (name, *sorted(it.options.items())): it for it in used for name in it.backends() if name != NO_SANDBOX
    }
    for place, settings in places.items():
        name = str(place[0])
        try:
            if isinstance(backend := backend_named(name), RemoteBackend):
                found = backend.remove_strays(Policy(options=settings.options), label_for(root), in_use)
                done.destroyed += [f"{it} ({name})" for it in found]
        except BernsteinError as error:
            done.problems.append(f"Stray {name} sandboxes could not be looked for. {error}")
    return done

"""Vendors' sandboxes. Each file supplies one vendor's calls to the driver in `sandboxes/remote.py`."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from bernstein.extension import Extension

if TYPE_CHECKING:
    from collections.abc import Mapping

    from bernstein.sandboxes.contract import SandboxBackend

VENDORS = ("e2b", "daytona", "modal", "vercel", "runloop", "blaxel", "cloudflare")


class HostedSandboxesExtension(Extension):
    def sandbox_backends(self) -> Mapping[str, SandboxBackend]:
        from bernstein.sandboxes.remote import RemoteBackend

        return {
            it: RemoteBackend(it, getattr(import_module(f"{__name__}.{it}"), it.title())) for it in VENDORS
        }


extension = HostedSandboxesExtension()

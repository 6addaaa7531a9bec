"""The command that runs `in_sandbox.py`, with the programs that it needs."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bernstein.config.model import Settings
from bernstein.errors import BernsteinError
from bernstein.extras.browser.in_sandbox import BROWSERS, NO_PLAYWRIGHT
from bernstein.extras.browser.settings import BrowserSettings
from bernstein.extras.preview import inside
from bernstein.process.environment import path_for_agents


def browser_command(
    settings: Settings, root: Path, environment: Mapping[str, str], backend: str, given: Mapping[str, Any]
) -> list[str]:
    """`given` has the dev server, and `check` or `tools`. Raises if this machine should have Playwright, and has not."""
    own, here = settings.section(BrowserSettings), inside.has_our_programs(settings, backend)
    programs = {"playwright": own.playwright, "node": "node", "browser": own.executable}
    if here:  # From the user's PATH, since a workspace's has programs that its agent wrote.

        def which(name: str) -> str | None:
            path = os.path.join(root, os.path.expanduser(name)) if "/" in name else name
            return shutil.which(path, path=path_for_agents(root, environment))

        programs = {"playwright": which(own.playwright), "node": which("node")}
        if not all(programs.values()):
            raise BernsteinError(NO_PLAYWRIGHT.format(own.playwright if programs["node"] else "node"))
        programs["browser"] = (own.executable and which(own.executable)) or own.executable
        programs["browser"] = programs["browser"] or next(filter(None, map(which, BROWSERS)), "")
    whole = {**given, **programs, "allow_hosts": own.allow_hosts}
    return inside.command_line("bernstein.extras.browser.in_sandbox", whole, here=here)

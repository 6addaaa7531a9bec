"""The table in docs/reference/agents.md. `python -m tests.adapters.manual` brings it up to date."""

import re
import sys
from pathlib import Path

from bernstein.adapters.registry import Registry
from bernstein.config.model import GenericAgent, Settings

MANUAL = Path(__file__).parents[2] / "docs/reference/agents.md"
_FEATURES = ("model", "effort", "base_url", "read_only", "resume", "mcp", "steering", "agents_md")


def with_current_table(manual: str) -> str:
    registry = Registry(Settings(generic=GenericAgent(command="any")))
    rows = ["| Name | Program | Verified | Output | Supports |", "|---|---|---|---|---|"]
    profiles = [registry.get(name).profile for name in registry.names()]
    for profile in sorted(profiles, key=lambda profile: ("live", "help", "docs").index(profile.verified)):
        program = {sys.executable: "bundled", "sh": "yours"}.get(profile.binary, f"`{profile.binary}`")
        features = ", ".join(name for name in _FEATURES if getattr(profile.capabilities, name))
        cells = (f"`{profile.name}`", program, profile.verified, profile.capabilities.channel, features)
        rows.append(f"| {' | '.join(cells)} |")
    return re.sub(r"\| Name \| Program .*?\n\n", "\n".join(rows) + "\n\n", manual, count=1, flags=re.DOTALL)


if __name__ == "__main__":
    MANUAL.write_text(with_current_table(MANUAL.read_text()))

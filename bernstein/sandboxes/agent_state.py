"""Where each agent keeps its login and its conversations, which it needs inside a sandbox too."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bernstein.sandboxes.contract import Mount, SandboxError


@dataclass(frozen=True)
class State:
    folders: tuple[str, ...]
    """Under HOME, and writable."""
    moved_by: str = ""
    """The variable that moves the first of them."""
    fixed: Mapping[str, str | None] = field(default_factory=dict)
    """What in the first can name commands, which would run the next time that the user starts the agent.

    They are read-only, so they must exist: each has its empty text, or None for a folder.
    """
    read: tuple[str, ...] = ()
    """Under HOME, and read-only."""


_OTHER_LOGINS = r"ANTHROPIC_(API_KEY|AUTH_TOKEN|BASE_URL)|CLAUDE_CODE_(OAUTH_TOKEN|USE_)|apiKeyHelper"
_SETTINGS = {"settings.json": "{}\n"}
_CLAUDE_EXTENSIONS = dict.fromkeys(("agents", "commands", "hooks", "plugins", "skills"))
_STATES = {
    "claude": State(
        (".claude",), "CLAUDE_CONFIG_DIR", {**_SETTINGS, **_CLAUDE_EXTENSIONS}, (".claude.json",)
    ),
    "codex": State((".codex",), "CODEX_HOME", {"config.toml": ""}),
    "gemini": State((".gemini",), fixed={**_SETTINGS, "extensions": None}),
    "qwen": State((".qwen",), fixed={**_SETTINGS, "extensions": None}),
    "aider": State((".aider",), read=(".aider.conf.yml", ".aider.model.settings.yml")),
    "opencode": State((".local/share/opencode",), read=(".config/opencode",)),
    "kilo": State((".local/share/kilo",), read=(".config/kilo",)),
    "crush": State((".local/share/crush",), read=(".config/crush",)),
    "copilot": State((".copilot",)),
    "droid": State((".factory",)),
    "mini-swe-agent": State((), read=(".config/mini-swe-agent",)),
    "cline": State((".cline",)),
    "continue": State((".continue",)),
    "pi": State((".pi",)),
}


def mounts(agent: str, variables: Mapping[str, str]) -> list[Mount]:
    state, home = _STATES.get(agent.removeprefix("acp:"), State(())), Path(variables["HOME"])
    if not home.is_dir():
        return []
    folders = [home / name for name in state.folders]
    if moved := variables.get(state.moved_by):
        folders[0] = Path(moved).absolute()
    for folder in folders:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if agent == "claude" and sys.platform == "darwin":
        _check_claudes_login(folders[0], variables)
    found = [Mount(str(folder), writable=True) for folder in folders]
    for name, empty in state.fixed.items():
        path = folders[0] / name
        if path.is_symlink():  # An agent may have made it, to be shown its target.
            continue
        if not path.exists():
            path.mkdir(exist_ok=True) if empty is None else path.write_text(empty)
        found.append(Mount(str(path)))
    return found + [Mount(str(home / name)) for name in state.read if (home / name).exists()]


def _check_claudes_login(folder: Path, variables: Mapping[str, str]) -> None:
    """macOS keeps it in the Keychain, which no container can read."""
    settings = folder / "settings.json"
    named = " ".join([*variables, settings.read_text(errors="replace") if settings.is_file() else ""])
    if not (re.search(_OTHER_LOGINS, named) or (folder / ".credentials.json").exists()):
        raise SandboxError(
            "Claude Code's login is in the Keychain, which a sandbox cannot read. Run `claude setup-token` "
            "and set CLAUDE_CODE_OAUTH_TOKEN to what it prints, or set ANTHROPIC_API_KEY."
        )

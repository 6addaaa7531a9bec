"""What the CLIs' own settings and logins say about who is billed, and for which model."""

import glob
import hashlib
import re
import unicodedata
from pathlib import Path

from bernstein.adapters.contract import Account, Home
from bernstein.adapters.parsing.fields import Fields, decode
from bernstein.adapters.providers import AZURE, BEDROCK, VERTEX, is_on

CODEX_DEFAULT = "gpt-6.3-astra"
"""At the version in tests/real/pins.txt. It only counts where Codex's log, which names the model, is out of reach."""
_CLAUDE_CLOUDS = {"BEDROCK": BEDROCK, "ANTHROPIC_AWS": BEDROCK, "VERTEX": VERTEX, "FOUNDRY": AZURE}


def claude(home: Home) -> Account:
    moved = home.variables.get("CLAUDE_CONFIG_DIR")
    folder = Path(moved) if moved else home.path(".claude")
    own = decode(home.read(folder / "settings.json"))["env"]

    def variable(name: str) -> str:
        return str(own[name].value or home.variables.get(name, ""))

    for switch, cloud in _CLAUDE_CLOUDS.items():
        if is_on(variable(f"CLAUDE_CODE_USE_{switch}")):
            return Account(cloud=cloud, variables=cloud.variables)
    # The file and the Keychain's item also hold the logins of MCP servers, so being there is not enough.
    saved = bool(decode(home.read(folder / ".credentials.json"))["claudeAiOauth"])
    if not saved:
        suffix = f"-{_digest(unicodedata.normalize('NFC', moved))[:8]}" if moved else ""
        state = folder / ".claude.json" if moved else home.path(".claude.json")
        saved = home.in_keychain(f"Claude Code-credentials{suffix}") and '"oauthAccount"' in home.read(state)
    token = variable("CLAUDE_CODE_OAUTH_TOKEN")
    has_gateway = not re.fullmatch(r"(https://api\.anthropic\.com/?)?", variable("ANTHROPIC_BASE_URL"))
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN") if (saved or token) and not has_gateway else ()
    return Account(saved_login=saved and not token, billed_instead=keys)


def codex(home: Home) -> Account:
    folder = Path(home.variables.get("CODEX_HOME") or home.path(".codex"))
    config = _toml(home.read(folder / "config.toml"))
    provider = config["model_provider"].text or "openai"
    model, logs = (
        config["model"].text,
        f"{glob.escape(str(folder))}/sessions/*/*/*/rollout-*-{{conversation}}.jsonl",
    )
    if provider != "openai":
        cloud = BEDROCK if provider == "amazon-bedrock" else None
        key = config["model_providers"][provider]["env_key"].text
        variables = (*(cloud.variables if cloud else ()), *([key] if key.isidentifier() else ()))
        return Account(cloud=cloud, variables=variables, model=model or None, log=logs)
    saved = bool(decode(home.read(folder / "auth.json"))["tokens"])  # It may hold an API key instead.
    if not saved and config["cli_auth_credentials_store"].text in ("keyring", "auto"):
        saved = home.in_keychain("Codex Auth", f"cli|{_digest(home.real_path(folder))[:16]}")
    has_gateway = config["openai_base_url"] or home.variables.get("OPENAI_BASE_URL")
    keys = ("CODEX_API_KEY", "OPENAI_API_KEY") if saved and not has_gateway else ()
    return Account(saved_login=saved, billed_instead=keys, model=model or CODEX_DEFAULT, log=logs)


def gemini(home: Home) -> Account:
    folder = Path(home.variables.get("GEMINI_CLI_HOME") or home.path("")) / ".gemini"
    settings, dotenv = decode(home.read(folder / "settings.json")), home.read(folder / ".env")
    method = settings["security"]["auth"]["selectedType"].text
    model = home.variables.get("GEMINI_MODEL") or settings["model"]["name"].text or "auto"
    model = "pro" if model.startswith("auto") else model  # The dearest of those that it picks from.
    if method == "vertex-ai" or is_on(home.variables.get("GOOGLE_GENAI_USE_VERTEXAI")):
        return Account(cloud=VERTEX, variables=VERTEX.variables, model=model)
    if method != "oauth-personal":
        return Account(model=model)
    # A licence for an organisation needs a project.
    if (
        any(home.variables.get(f"GOOGLE_CLOUD_PROJECT{end}") for end in ("", "_ID"))
        or "GOOGLE_CLOUD_PROJECT" in dotenv
    ):
        return Account(saved_login=bool(home.read(folder / "oauth_creds.json")), model=model)
    return Account(model=model, problem="Google no longer lets personal accounts sign in to Gemini CLI")


def copilot(home: Home) -> Account:
    return Account(model=home.variables.get("COPILOT_MODEL"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _toml(text: str) -> Fields:
    import tomllib

    try:
        return Fields(tomllib.loads(text))
    except (ValueError, RecursionError):  # The CLI will say what is wrong with it.
        return Fields(None)

"""Google's Gemini CLI."""

import inspect
import json

from bernstein.adapters.clis import accounts
from bernstein.adapters.clis.gemini_events import GeminiParser
from bernstein.adapters.commands import option, variable
from bernstein.adapters.contract import Capabilities, Command, Launch, Parser, Profile
from bernstein.adapters.hooks import PATIENCE, hook_entries, hook_files, python
from bernstein.core.usage import Usage


class Gemini:
    profile = Profile(
        name="gemini",
        binary="gemini",
        provider="google",
        verified="live",
        reports="tokens",
        streams="nothing",
        install="npm install -g @google/gemini-cli",
        # No resume: it looks for a conversation only in the folder where that began.
        # No MCP: it takes servers only from settings files, which are the user's or in the worktree.
        capabilities=Capabilities("json", read_only=True, base_url=True, approvals=True),
        variables=("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_*"),
        key_variable="GEMINI_API_KEY",
        login="set GEMINI_API_KEY and choose it under /auth in `gemini`, or use `--cli antigravity`",
        account=accounts.gemini,
        tiers=("flash-lite", "flash", "pro"),
    )

    def command(self, launch: Launch) -> Command:
        argv: tuple[str, ...] = (
            *("gemini", "--output-format", "stream-json", "--skip-trust", *permissions(launch)),
            *option("--model", launch.model),
        )
        environment = variable("GOOGLE_GEMINI_BASE_URL", launch.base_url)
        files = {"read-only.toml": _READ_ONLY} if launch.read_only else {}
        if launch.guarded:
            from bernstein.adapters.runners import gemini_home

            hooks = json.dumps(hook_entries(launch, "gemini", PATIENCE * 1000), ensure_ascii=False)
            argv = python(launch, "gemini_home.py", str(launch.scratch / "gemini-home"), hooks, *argv)
            files |= {"gemini_home.py": inspect.getsource(gemini_home), **hook_files(launch)}
        return Command(argv, environment=environment, files=files)

    def parser(self, earlier: Usage) -> Parser:
        return GeminiParser()


def permissions(launch: Launch) -> tuple[str, ...]:
    """Unattended, it leaves out every tool that it would have to ask about."""
    if launch.read_only:
        return ("--approval-mode", "default", "--admin-policy", str(launch.scratch / "read-only.toml"))
    # It calls --allowed-tools deprecated, but --policy would switch off the user's own policies.
    return ("--approval-mode", "auto_edit", "--allowed-tools", "run_shell_command")


# Also over what the user's own policies allow.
_READ_ONLY = """\
[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999
"""

ADAPTER = Gemini()

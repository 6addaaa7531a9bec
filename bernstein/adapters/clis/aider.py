"""aider."""

from bernstein.adapters.clis.aider_output import AiderParser
from bernstein.adapters.commands import effort, option, required_model, then_print, variable
from bernstein.adapters.contract import Capabilities, Command, Launch, Parser, Profile
from bernstein.adapters.providers import ANY_PROVIDER
from bernstein.core.usage import Usage

_UNATTENDED = (
    *("--yes-always", "--no-pretty", "--no-fancy-input", "--no-check-update", "--no-analytics"),
    *("--no-show-model-warnings", "--no-show-release-notes", "--no-detect-urls"),
    "--no-suggest-shell-commands",
    *("--max-chat-history-tokens", "100000000"),  # or it pays, unreported, for a summary that nobody reads
    "--no-stream",  # while streaming it estimates tokens instead of asking the provider
)
_LEAVE_GIT_ALONE = ("--no-auto-commits", "--no-dirty-commits", "--no-gitignore")


class Aider:
    profile = Profile(
        name="aider",
        binary="aider",
        provider="aider",
        verified="live",
        reports="known_cost",
        streams="tokens",
        install="uv tool install --python 3.12 aider-chat",
        capabilities=Capabilities(effort=True, read_only=True, base_url=True),
        variables=("AIDER_*", *ANY_PROVIDER),
        key_variable="OPENAI_API_KEY",
        login="set your model provider's API key",
        litter=(".aider.tags.cache.*",),
    )

    def command(self, launch: Launch) -> Command:
        model = launch.model
        if launch.base_url:
            model = "openai/" + required_model(launch, "aider").removeprefix("openai/")
        usage_log = launch.scratch / "usage.jsonl"
        argv = (
            *("aider", *_UNATTENDED, *_LEAVE_GIT_ALONE),
            *option("--model", model),
            *option("--reasoning-effort", effort(launch)),
            *(("--chat-mode", "ask", "--dry-run") if launch.read_only else ()),
            *("--chat-history-file", str(launch.scratch / "chat.md")),
            *("--input-history-file", str(launch.scratch / "input")),
            *("--analytics-log", str(usage_log)),  # a local file, with the counts that the screen rounds
            *("--message-file", str(launch.scratch / "prompt")),
        )
        environment = {
            "COLUMNS": "100000",  # or it wraps the answer
            "BROWSER": "true",  # --yes-always also accepts its offers to open a page
            "PYTHONUNBUFFERED": "1",
            **variable("OPENAI_API_BASE", launch.base_url),
        }
        return Command(then_print(argv, usage_log, as_one_line=False), False, environment)

    def parser(self, earlier: Usage) -> Parser:
        return AiderParser()


ADAPTER = Aider()

"""Agents driven over the Agent Client Protocol, by the client in `runners.acp`."""

from collections.abc import Callable
from dataclasses import replace

from bernstein.adapters.clis import gemini, opencode
from bernstein.adapters.commands import option
from bernstein.adapters.contract import Capabilities, Command, Launch, Parser, Profile
from bernstein.adapters.runners.spec import RunnerSpec
from bernstein.adapters.runners.wire import RunnerParser
from bernstein.core.agent_reports import Usage


class OverAcp:
    """`serve` gives the command that makes the agent speak the protocol on its standard streams."""

    def __init__(
        self, profile: Profile, serve: Callable[[Launch], Command], *, describes_late: bool = False
    ) -> None:
        own = profile.capabilities
        capabilities = Capabilities(
            "acp",
            model=own.model,
            mcp=True,
            steering=True,
            read_only=own.read_only,
            base_url=own.base_url,
            approvals=True,
            agents_md=own.agents_md,
        )
        self.profile = replace(profile, name=f"acp:{profile.name}", capabilities=capabilities)
        if profile.reports == "nothing":  # The protocol has room for usage, and some agents fill it in.
            self.profile = replace(self.profile, reports=None)
        self._serve, self._describes_late = serve, describes_late

    def command(self, launch: Launch) -> Command:
        agent = self._serve(replace(launch, mcp_servers={}))  # those go over the protocol
        runner = RunnerSpec.of(launch, agent_command=agent.argv, describes_late=self._describes_late).command(
            "acp", launch
        )
        environment = {**agent.environment, **runner.environment}
        return Command(runner.argv, environment=environment, files={**agent.files, **runner.files})

    def parser(self, earlier: Usage) -> Parser:
        return RunnerParser()


# The tools that it goes without cannot be told apart over the protocol, or would act out of its sight.
_GEMINI_ASKS = """\
[[rule]]
toolName = "*"
decision = "ask_user"
priority = 900

# Without a pattern, it runs commands that it thinks safe unasked.
[[rule]]
toolName = "run_shell_command"
argsPattern = "command"
decision = "ask_user"
priority = 910

[[rule]]
toolName = ["invoke_agent", "update_topic", "write_todos", "enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 950

"""


def _gemini(launch: Launch) -> Command:
    command, permissions = gemini.ADAPTER.command(replace(launch, guarded=False)), gemini.permissions(launch)
    if launch.guarded:
        permissions = ("--approval-mode", "default", "--admin-policy", str(launch.scratch / "ask.toml"))
        command = replace(command, files={"ask.toml": _GEMINI_ASKS + command.files.get("read-only.toml", "")})
    argv = ("gemini", "--acp", "--skip-trust", *permissions, *option("--model", launch.model))
    return replace(command, argv=argv)


def _opencode(launch: Launch) -> Command:
    return Command(("opencode", "acp"), environment=opencode.ADAPTER.environment(launch))


GEMINI = OverAcp(gemini.ADAPTER.profile, _gemini)
OPENCODE = OverAcp(opencode.ADAPTER.profile, _opencode, describes_late=True)

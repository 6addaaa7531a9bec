"""Composio's Agent Orchestrator, which `runners.composio` drives."""

from bernstein.adapters.clis import claude
from bernstein.adapters.contract import Capabilities, Command, Launch, Parser, Profile
from bernstein.adapters.runners.spec import RunnerSpec
from bernstein.adapters.runners.wire import RunnerParser
from bernstein.core.agent_reports import Usage

_CLAUDE = claude.ADAPTER.profile


class Composio:
    profile = Profile(
        name="composio",
        binary="ao",
        needs=("claude", "tmux"),
        provider="anthropic",
        verified="docs",
        reports="nothing",
        streams="nothing",
        install="see github.com/ComposioHQ/agent-orchestrator",
        capabilities=Capabilities(),
        variables=_CLAUDE.variables,
        key_variable=_CLAUDE.key_variable,
        login=_CLAUDE.login,
        account=_CLAUDE.account,
    )

    def command(self, launch: Launch) -> Command:
        return RunnerSpec.of(launch).command("composio", launch)

    def parser(self, earlier: Usage) -> Parser:
        return RunnerParser()


ADAPTER = Composio()

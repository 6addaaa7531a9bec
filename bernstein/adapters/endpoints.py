"""Bare models, which one of our runners makes into agents."""

import sys
from collections.abc import Mapping

from bernstein import plugins
from bernstein.adapters.commands import effort, required_model
from bernstein.adapters.contract import Capabilities, Command, Launch, Parser, Profile
from bernstein.adapters.runners.spec import RunnerSpec
from bernstein.adapters.runners.wire import RunnerParser
from bernstein.core.agent_reports import Usage


class OpenAiCompatible:
    profile = Profile(
        name="openai",
        binary=sys.executable,
        provider="openai",
        verified="live",
        reports="tokens",
        streams="tokens",
        install="nothing; set `model`, and `base_url` for a server other than OpenAI's",
        capabilities=Capabilities(
            "json", effort=True, steering=True, read_only=True, base_url=True, approvals=True, tls=True
        ),
        variables=("OPENAI_API_KEY", "OPENAI_BASE_URL"),
        key_variable="OPENAI_API_KEY",
        login="set OPENAI_API_KEY",
    )

    def command(self, launch: Launch) -> Command:
        spec = RunnerSpec.of(
            launch,
            model=required_model(launch, self.profile.name),
            effort=effort(launch),
            base_url=launch.base_url or self.default_url(launch.environment),
            key_variable=self.profile.key_variable,
        )
        return spec.command("chat", launch)

    def parser(self, earlier: Usage) -> Parser:
        return RunnerParser()

    def default_url(self, environment: Mapping[str, str]) -> str:
        return environment.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"


class Ollama(OpenAiCompatible):
    profile = Profile(
        name="ollama",
        binary="ollama",
        provider="ollama",
        verified="live",
        reports="tokens",
        streams="tokens",
        install="see ollama.com/download",
        capabilities=Capabilities(
            "json", steering=True, read_only=True, base_url=True, approvals=True, tls=True
        ),
        variables=("OLLAMA_HOST", "OLLAMA_API_KEY"),
        key_variable="OLLAMA_API_KEY",
        login="ollama signin",
    )

    def default_url(self, environment: Mapping[str, str]) -> str:
        """As ollama reads OLLAMA_HOST: without a scheme, the port defaults to its own."""
        host = (environment.get("OLLAMA_HOST") or "127.0.0.1").rstrip("/")
        if "://" in host:
            return f"{host}/v1"
        if host.startswith(":"):
            host = f"127.0.0.1{host}"
        return f"http://{host}/v1" if host.rpartition(":")[2].isdecimal() else f"http://{host}:11434/v1"


class AgentsSdk:
    profile = Profile(
        name="openai-agents",
        binary=sys.executable,
        provider="openai",
        verified="live",
        reports="tokens",
        streams="tokens",
        install=plugins.install_command("openai-agents"),
        capabilities=Capabilities("json", mcp=True, steering=True, read_only=True, base_url=True),
        variables=("OPENAI_*",),
        key_variable="OPENAI_API_KEY",
        login="set OPENAI_API_KEY",
    )

    def command(self, launch: Launch) -> Command:
        return RunnerSpec.of(launch).command("agents_sdk", launch)

    def parser(self, earlier: Usage) -> Parser:
        return RunnerParser()


OPENAI, OLLAMA, AGENTS_SDK = OpenAiCompatible(), Ollama(), AgentsSdk()

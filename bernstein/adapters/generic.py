"""Any shell command as an agent."""

from bernstein.adapters.contract import Capabilities, Command, Launch, Parser, Profile
from bernstein.adapters.parsing.plain_text import PlainTextParser
from bernstein.config.model import GenericAgent
from bernstein.core.usage import Usage


class Generic:
    def __init__(self, agent: GenericAgent) -> None:
        self._command = agent.command
        self.profile = Profile(
            name="generic",
            binary="sh",
            provider="generic",
            verified="live",
            reports="nothing",
            streams="nothing",
            install="set generic.command in bernstein.yaml",
            capabilities=Capabilities(),
            variables=agent.pass_env,
        )

    def command(self, launch: Launch) -> Command:
        environment = {
            "BERNSTEIN_PROMPT_FILE": str(launch.scratch / "prompt"),
            "BERNSTEIN_MODEL": launch.model or "",
        }
        return Command(("sh", "-c", self._command), environment=environment)

    def parser(self, earlier: Usage) -> Parser:
        return PlainTextParser()

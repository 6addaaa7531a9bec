"""Continue's `cn`. It prints only its answer, and exits 0 with none when it is terminated."""

from collections.abc import Iterable

from bernstein.adapters.contract import AgentEvent, Capabilities, Command, Launch, Parser, Profile, Result
from bernstein.adapters.parsing.fields import decode
from bernstein.adapters.parsing.text import PlainTextParser, ended_early
from bernstein.adapters.parsing.troubles import reported
from bernstein.adapters.providers import ANY_PROVIDER
from bernstein.core.agent_reports import Usage


class Continue:
    profile = Profile(
        name="continue",
        binary="cn",
        provider="continue",
        verified="live",
        reports="nothing",
        streams="nothing",
        install="npm install -g @continuedev/cli",
        capabilities=Capabilities(model=False),  # its --model adds a model from its hub, and selects none
        variables=("CONTINUE_*", *ANY_PROVIDER),
        login="add a model to ~/.continue/config.yaml",
    )

    def command(self, launch: Launch) -> Command:
        return Command(("cn", "-p", "--auto", "--silent"))

    def parser(self, earlier: Usage) -> Parser:
        return ContinueParser()


class ContinueParser(PlainTextParser):
    def __init__(self) -> None:
        super().__init__()
        self._error = ""

    def stderr(self, line: bytes) -> Iterable[AgentEvent]:
        if (event := decode(line))["status"].text == "error":
            self._error = event["message"].text
        return super().stderr(line)

    def exited(self, code: int | None) -> Iterable[AgentEvent]:
        if code and self._error:
            return [reported(self._error)]
        events = list(super().exited(code))
        return [ended_early(0, "")] if events == [Result("")] else events


ADAPTER = Continue()

"""Adapters made of data, for a CLI or a user's command that takes a prompt, prints prose and exits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bernstein.adapters.commands import prompt_argument
from bernstein.adapters.contract import Capabilities, Command, Launch, Parser, Profile
from bernstein.adapters.parsing.text import PlainTextParser
from bernstein.config.model import GenericAgent
from bernstein.core.agent_reports import Usage


@dataclass(frozen=True)
class SimpleAdapter:
    name: str
    command_line: str
    """Words with spaces between. They may hold {prompt}, {prompt_file}, {scratch} and {worktree}.

    With neither of the first two, the prompt is on standard input. A word that holds {model} is left out
    when no model is chosen, and so is the flag before a bare {model}.
    """
    install: str
    verified: Literal["live", "help", "docs"] = "docs"
    variables: tuple[str, ...] = ()
    key_variable: str | None = None
    login: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    tool_files: tuple[str, ...] = ()
    first: str = ""
    """A shell command that has to succeed beforehand."""

    @property
    def profile(self) -> Profile:
        return Profile(
            name=self.name,
            binary=self.command_line.split()[0],
            provider=self.name,
            verified=self.verified,
            reports="nothing",
            streams="nothing",
            install=self.install,
            capabilities=Capabilities(model="{model}" in self.command_line),
            variables=(*self.variables, self.key_variable) if self.key_variable else self.variables,
            key_variable=self.key_variable,
            login=self.login or (f"set {self.key_variable}" if self.key_variable else ""),
            tool_files=self.tool_files,
        )

    def command(self, launch: Launch) -> Command:
        values = {
            "prompt": prompt_argument(launch),
            "prompt_file": launch.scratch / "prompt",
            "scratch": launch.scratch,
            "worktree": launch.worktree,
            "model": launch.model,
        }
        argv: list[str] = []
        for word in self.command_line.split():
            if launch.model or "{model}" not in word:
                argv.append(word.format_map(values))
            elif word == "{model}":
                argv.pop()
        if self.first:
            argv = ["sh", "-c", f'{self.first} && exec "$@"', "sh", *argv]
        environment = {"COLUMNS": "1000", **self.environment}  # or many of them wrap the answer at 80
        return Command(tuple(argv), "{prompt" not in self.command_line, environment)

    def parser(self, earlier: Usage) -> Parser:
        return PlainTextParser()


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

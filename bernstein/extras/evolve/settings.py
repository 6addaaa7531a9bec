"""The `evolve` section."""

from typing import Annotated

from pydantic import Field

from bernstein.config.fields import SWITCHES, Model, Name
from bernstein.config.reader.syntax import FileSyntax


class EvolveSettings(Model):
    suite: Name = "golden"
    """Where a draft must show a gain: a file, from the repository's root, or the bundled suite."""
    golden: Name = "golden"
    """Where a draft may lose nothing."""
    repeats: int = Field(default=1, ge=1, le=100)
    """Trials of each case."""
    max_failures: int = Field(default=3, ge=1)
    """The breaker halts the loop after this many rounds in a row that kept nothing."""


# `evolve: false` and `evolve: true` set nothing: only the command starts a round.
_SWITCH = FileSyntax(expand=lambda node, _: node.with_value({}) if node.word in SWITCHES else node)
SECTION = Annotated[EvolveSettings, _SWITCH]

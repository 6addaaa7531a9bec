import re

from click.testing import CliRunner

from bernstein.cli import bernstein
from tests.surface.describe import PINNED, REFERENCE, ROOT, python_names, reference, surface


def test_nothing_that_was_released_has_gone_and_what_is_new_is_pinned():
    pinned, present = set(PINNED.read_text().splitlines()), set(surface())
    assert sorted(pinned - present) == [], "programs rely on these"
    assert sorted(present - pinned) == [], "run `make docs`"


def test_the_manual_names_every_public_class_and_call():
    words = set(
        re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", (ROOT / "docs/embedding.md").read_text())))
    )
    calls = re.compile(r"(events\.|results\.|server\.)?\w+|(Orchestrator|Run)\.[\w.]+")
    assert [it for it in python_names() if calls.fullmatch(it) and it.rpartition(".")[2] not in words] == []


def test_the_command_reference_is_the_codes():
    assert REFERENCE.read_text() == reference(), "run `make docs`"


def test_help_fits_on_one_screen():
    lines = CliRunner().invoke(bernstein, ["--help"], terminal_width=78).output.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80

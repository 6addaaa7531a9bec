from importlib import import_module

from click.testing import CliRunner

from bernstein.cli import bernstein
from tests.surface.describe import (
    MODULES,
    PINNED,
    REFERENCE,
    SERVER_PAGE,
    in_a_repository,
    reference,
    shown,
    surface,
    with_mcp_table,
)


def test_nothing_that_was_released_has_gone_and_what_is_new_is_pinned():
    pinned, present = set(PINNED.read_text().splitlines()), in_a_repository(surface)
    assert sorted(pinned - present) == [], "programs rely on these"
    assert sorted(present - pinned) == [], "run `make docs`"


def test_the_manual_names_everything_that_is_exported():
    exported = [it for name in MODULES for it in import_module(f"bernstein.{name}".rstrip(".")).__all__]
    assert set(exported) - shown() == set()


def test_the_command_reference_is_the_codes():
    assert REFERENCE.read_text() == reference(), "run `make docs`"


def test_the_table_of_mcp_tools_is_the_codes():
    assert SERVER_PAGE.read_text() == in_a_repository(with_mcp_table), "run `make docs`"


def test_help_fits_on_one_screen():
    lines = CliRunner().invoke(bernstein, ["--help"], terminal_width=78).output.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80

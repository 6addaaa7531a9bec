from importlib import import_module

from click.testing import CliRunner

from bernstein.cli import bernstein
from bernstein.config.load import settings_reader
from tests.surface.describe import MODULES, PINNED, in_a_repository, shown, surface
from tests.surface.references import plan_sections, references, setting_sections


def test_nothing_that_was_released_has_gone_and_what_is_new_is_pinned():
    pinned, present = set(PINNED.read_text().splitlines()), in_a_repository(surface)
    assert sorted(pinned - present) == [], "programs rely on these"
    assert sorted(present - pinned) == [], "run `make docs`"


def test_the_manual_names_everything_that_is_exported():
    exported = [it for name in MODULES for it in import_module(f"bernstein.{name}".rstrip(".")).__all__]
    assert set(exported) - shown() == set()


def test_the_references_are_the_codes():
    made = in_a_repository(references)
    assert [it.name for it, text in made.items() if it.read_text("utf-8") != text] == [], "run `make docs`"


def test_every_setting_and_key_of_a_plan_says_what_it_means():
    sections = [*setting_sections(settings_reader()), *plan_sections()]
    rows = [(f"{name} {row[0]}", row[-1]) for name, _, rows in sections for row in rows]
    silent = [key for key, meaning in rows if not meaning.partition("Also written")[0].strip()]
    assert len(rows) > 200 and silent == [], "give the field a docstring"


def test_help_is_short_and_begins_with_the_everyday_commands():
    lines = CliRunner().invoke(bernstein, ["--help"], terminal_width=78).output.splitlines()
    everyday, more, options = map(lines.index, ("Everyday commands:", "More commands:", "Options:"))
    first = [line.split()[0] for line in lines[everyday + 1 : more - 1]]
    rest = " ".join(lines[more + 1 : options]).replace(",", "").split()
    assert len(first) == 12 and {"demo", "run", "status"} < set(first)
    assert sorted(first + rest) == sorted(bernstein.list_commands(None))
    assert len(lines) <= 30 and max(map(len, lines)) <= 80

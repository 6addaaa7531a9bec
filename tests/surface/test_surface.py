import re

from click.testing import CliRunner

from bernstein.cli import bernstein
from tests.surface.describe import PINNED, REFERENCE, ROOT, reference, surface


def test_nothing_that_was_released_has_gone_and_what_is_new_is_pinned():
    pinned, present = set(PINNED.read_text().splitlines()), set(surface())
    assert sorted(pinned - present) == [], "programs rely on these"
    assert sorted(present - pinned) == [], "run `make docs`"


def test_the_command_reference_is_the_codes():
    assert REFERENCE.read_text() == reference(), "run `make docs`"


def test_help_fits_on_one_screen():
    lines = CliRunner().invoke(bernstein, ["--help"], terminal_width=78).output.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80


def test_every_link_in_the_manual_leads_somewhere_and_the_readme_names_every_page():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []

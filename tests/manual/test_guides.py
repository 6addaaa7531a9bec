"""The guides stay short, and quote messages that the product still has."""

import re

from tests.manual.pages import PAGES, ROOT, examples, text_of


def test_the_guides_and_the_tutorial_stay_short():
    pages = [page for page in PAGES if page.startswith(("docs/guides/", "docs/tutorial", "docs/install"))]
    assert sum(len(text_of(page).split()) for page in pages) < 15_000


def test_each_message_in_the_guide_to_failures_is_in_the_source():
    """Its words stand on one line of a string, where `{…}` takes the place of each word in capitals."""
    source = "\n".join(file.read_text(encoding="utf-8") for file in ROOT.glob("bernstein/**/*.py"))
    strings = [line for line in source.splitlines() if re.search(r'(?<!")"(?!")', line)]
    messages = "".join(examples("docs/guides/did-not-land.md", "text")).splitlines()

    def is_there(message):
        parts = [it.strip() for it in re.split(r"\b(?!HEAD)[A-Z]{4,}\b", message)]
        pattern = ".*".join(map(re.escape, parts)).replace(r"\ ", r"(?:\{\w+\})? ")
        return any(
            re.search(pattern, line) for line in strings if max(" ".join(parts).split(), key=len) in line
        )

    assert len(messages) > 40 and [it for it in messages if not is_there(it)] == []

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bernstein.errors import BernsteinError
from bernstein.extras.forges.delivery.markup import Marker, fenced, inert, marker_of, subject, visible

PIECES = [
    "@all",
    "#1",
    "!2",
    "GH-3",
    "ENG-4",
    "Closes ",
    "https://x.test/issues/5",
    "www.x.test",
    "[a](b)",
    "![",
    "\n",
]
PIECES += [
    "```",
    "<!--",
    "-->",
    "&#64;",
    "\\",
    "|",
    "/close",
    "[skip ci]",
    " ",
    "\u200b",
    "\r",
    "@",
    "#",
    "1",
    "*a*",
    "<b>",
]
hostile = st.lists(st.sampled_from([*PIECES, "<!-- bernstein v1 plan -->"]), max_size=8).map("".join)
LIVE = re.compile(r"@\w|[#!]\d|(GH|ENG)-\d|://")
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@given(hostile)
def test_text_from_others_stays_text(text):
    item = MARKDOWN.parse(f"- {inert(text)}.")
    (line,) = (token for token in item if token.type == "inline")
    shown = "".join(token.content for token in line.children)

    assert {token.type for token in line.children} == {"text"}
    assert shown.replace("\u200b", "") == " ".join(visible(text).split()) + "."
    assert not LIVE.search(shown) and "www." not in shown and not inert(text).startswith("/")
    assert [token.type for token in MARKDOWN.parse(fenced(visible(text)))] == ["fence"]
    assert marker_of(inert(text)) is marker_of(fenced(text)) is None
    assert not LIVE.search(subject(text)) and "[" not in subject(text)


def test_an_ordinary_title_is_left_alone():
    for title in ("Read UTF-8 and SHA-256 in C#", "Add a --dry-run flag (v2.1)", "Greet in 日本語"):
        assert subject(title) == title


def test_markers_of_this_version_are_read_and_newer_ones_stop_us():
    sample = "<!-- bernstein v1 review task=review-2-ab comments=l7,r8 asked= state=done -->"
    marker = Marker("review", {"task": "review-2-ab", "comments": "l7,r8", "asked": "", "state": "done"})

    assert marker_of(f"Text\r\n\r\n{sample}\r\n") == marker and str(marker) == sample
    assert marker_of(f"> {sample}") is marker_of(f"{sample}\nand a reply") is None
    with pytest.raises(BernsteinError, match="newer version"):
        marker_of(sample.replace("v1", "v2"))

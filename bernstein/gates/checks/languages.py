"""How tests are declared and skipped in each language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bernstein.gates.files import holds_tests


@dataclass(frozen=True)
class Syntax:
    """Regular expressions that match from the start of a stripped line."""

    declares: str
    """Its last group is the test's name."""
    encloses: str
    """A test, or anything else that a skip can belong to."""
    disables: str
    """Switches tests off whatever the circumstances."""
    may_skip: str
    """Skips under a condition, which is ordinary for a new test."""
    attribute: str = ""
    """What makes the next declaration a test, where its name does not."""


_TITLE = r"""(?:\.\w+)*(?:\(.*?\)(?=\())?\(\s*(["'`])((?:(?!\1)[^\\]|\\.)*)"""
_PYTHON = Syntax(
    declares=r"(?:async )?def (test\w*)",
    encloses=r"(?:async def|def|class) (\w+)",
    disables=r"@(?:\w+\.)*skip\b(?!\.)|pytestmark\b.*\.skip\b|collect_ignore",
    may_skip=(
        r"@(?:\w+\.)*(?:skipif|skipIf|skipUnless|xfail|expectedFailure)\b|pytestmark\b.*\.(?:skipif|xfail)"
        r"|(?:if .*: *|\w+ = )?(?:pytest\.(?:skip|xfail|importorskip)\("
        r"|self\.skipTest\(|raise (?:\w+\.)?SkipTest)"
        r"|(?:.*marks ?= ?\[?|\w+\.add_marker\()?pytest\.mark\.(?:skip|xfail)|__test__ *= *False"
    ),
)
_JAVASCRIPT = Syntax(
    declares=rf"(?:await )?(?:t\.)?[xf]?(?:it|test|specify){_TITLE}",
    encloses=rf"(?:await )?(?:t\.)?[xf]?(?:it|test|specify|describe|suite){_TITLE}",
    disables=(
        r"(?:await )?(?:(?:it|test|describe|suite|context)(?:\.\w+)*\.(?:only\b|skip\b(?!\([^'\"`]))"
        r"|(?:xit|xtest|xdescribe|fit|fdescribe)[.(]"
        r"|(?:it|test|describe)\(.*\{ *(?:skip|only): *(?:true|['\"]))"
    ),
    may_skip=(
        r"(?:if .*)?(?:this|t|ctx|context|test)\.(?:skip|todo)\("
        r"|(?:it|test|describe)(?:\.(?:skipIf|runIf|todo|fails|failing|fixme)\b|\(.*\{ *(?:skip|todo):)"
    ),
)
_GO = Syntax(
    declares=r"func (?:\(.*?\) )?((?:Test|Fuzz|Example)\w*)\(",
    encloses=r"func (?:\(.*?\) )?(\w+)",
    disables=r"//go:build ignore",
    may_skip=r"(?:if .*\{ *)?\w+\.Skip(?:f|Now)?\(|//go:build ",
)
_RUST_FUNCTION = r"(?:#\[.*\] *)?(?:pub )?(?:async )?fn (\w+)"
_RUST = Syntax(
    declares=_RUST_FUNCTION,
    encloses=_RUST_FUNCTION,
    disables=r"(?!)",
    may_skip=r"#\[(?:ignore|cfg_attr\(.*\bignore)\b",
    attribute=r"#\[(?:\w+::)*(?:rs)?test\b",
)
_JAVA_METHOD = r"(?:[@\w]+ )*(?:void|fun) (\w+|`.*`)"
_JAVA = Syntax(
    declares=_JAVA_METHOD,
    encloses=_JAVA_METHOD,
    disables=r"@(?:Disabled|Ignore)\b",
    may_skip=r"@(?:Dis|En)abled\w+",
    attribute=r"@(?:Parameterized|Repeated)?Test\b",
)
_BY_SUFFIX = {"py": _PYTHON, "go": _GO, "java": _JAVA, "kt": _JAVA}
LONGEST_LINE = 400


def syntax_of(path: str) -> Syntax | None:
    """None for a file in which no runner would look for tests."""
    if path.endswith(".rs"):
        return _RUST
    if holds_tests(path) or path.rpartition("/")[2] == "conftest.py":
        return _BY_SUFFIX.get(path.rpartition(".")[2], _JAVASCRIPT)
    return None


def name_in(pattern: str, line: str) -> str | None:
    match = re.match(pattern, line.lstrip()[:LONGEST_LINE])
    return match.groups()[-1] if match else None


def declared_tests(syntax: Syntax, lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each test's name, with the index of its line."""
    marked = not syntax.attribute
    for index, line in enumerate(lines):
        marked = marked or re.match(syntax.attribute, line.lstrip()) is not None
        if line.rstrip().endswith("("):  # A formatter puts a long title on the next line.
            line = line.rstrip() + "".join(lines[index + 1 : index + 2]).strip()
        if marked and (name := name_in(syntax.declares, line)) is not None:
            yield index, name
            marked = not syntax.attribute

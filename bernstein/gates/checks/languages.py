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


_QUOTED = r"""(["'`])((?:(?!\1)[^\\]|\\.)*)"""
_TITLE = rf"(?:\.\w+)*(?:\(.*?\)(?=\())?\(\s*{_QUOTED}"
_OPENS_A_TABLE = r"\s*(?:it|test)(?:\.\w+)*\.(?:each|for)(?:\(\[?|`)\s*$"
_CLOSES_A_TABLE = r"\s*(?:[^()]*\)|`)(\(.*)"
_BLOCK_COMMENT = r"(?ms)^[ \t]*/\*.*?(?:\*/|\Z)"
_PYTHON_STRING_OR_COMMENT = (
    r"""(?s)#[^\n]*|("{3}|'{3})(?:\\.|[^\\])*?(?:\1|\\?\Z)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
)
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
    declares=rf"(?:await )?(?:t\.)?[xf]?(?:it|test|specify)(?!\.describe|\.step){_TITLE}",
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
    declares=r"func (?:\(.*?\) )?((?!TestMain\b)(?:Test|Fuzz|Example)\w*)\(",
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
    attribute=r"#\[(?:\w+::)*(?:(?:rs|\w+_)?test|test_case)\b",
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


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def live_lines(syntax: Syntax, text: str) -> list[str]:
    """A file's lines. Those that only look like tests, as in a comment, are blank."""

    def blank(found: re.Match[str]) -> str:
        breaks = found[0].count("\n")
        return "\n" * breaks + "# " if breaks else found[0]

    text = re.sub(_PYTHON_STRING_OR_COMMENT if syntax is _PYTHON else _BLOCK_COMMENT, blank, text)
    lines = ["" if re.match(r"\s*(?://|#(?!\[))", line) else line for line in text.split("\n")]
    return list(_without_fixtures_and_inner_functions(lines)) if syntax is _PYTHON else lines


def _without_fixtures_and_inner_functions(lines: list[str]) -> Iterator[str]:
    function_indent, is_fixture = None, False
    for line in lines:
        content = line.lstrip()
        if (
            function_indent is not None
            and content[:1] not in ("", ")")
            and indent_of(line) <= function_indent
        ):
            function_indent = None
        if content.startswith(("def ", "async def ")):
            yield "" if is_fixture or function_indent is not None else line
            function_indent = indent_of(line) if function_indent is None else function_indent
            is_fixture = False
        else:
            is_fixture = is_fixture or re.match(r"@(?:\w+\.)*fixture\b", content) is not None
            yield line


def _with_its_title(lines: list[str], index: int) -> str:
    """A formatter puts a long title on the next line, and `it.each` puts its table before the title."""
    line = lines[index]
    if re.match(_OPENS_A_TABLE, line):
        for at in range(index + 1, min(len(lines), index + 500)):
            if indent_of(lines[at]) == indent_of(line) and (end := re.match(_CLOSES_A_TABLE, lines[at])):
                line, index = f"it{end[1]}", at
                break
    line = line.rstrip()
    return line + "".join(lines[index + 1 : index + 2]).strip() if line.endswith("(") else line


def declared_tests(syntax: Syntax, lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each test's name, with the index of its line."""
    marked = not syntax.attribute
    for index, line in enumerate(lines):
        marked = marked or re.match(syntax.attribute, line.lstrip()) is not None
        if marked and (name := name_in(syntax.declares, _with_its_title(lines, index))) is not None:
            yield index, name
            marked = not syntax.attribute


def start_of(lines: list[str], index: int) -> int:
    """Where the decorators above a declaration begin."""
    start, in_brackets = index, False
    for above in range(index - 1, max(-1, index - 500), -1):
        content = lines[above].lstrip()
        if content.startswith(("@", "#[")):
            start, in_brackets = above, False
        elif content and indent_of(lines[above]) <= indent_of(lines[index]):
            if not (in_brackets := content[0] in ")]"):
                break
        elif not content and not in_brackets:  # Within a table, it is a comment or a gap.
            break
    return start


def extent(lines: list[str], index: int) -> range:
    """The lines of the declaration at that index, judged by their indentation."""
    end, depth = index + 1, indent_of(lines[index])
    for at in range(index + 1, len(lines)):
        if not (content := lines[at].lstrip()):
            continue
        if indent_of(lines[at]) < depth or (indent_of(lines[at]) == depth and content[0] not in ")]}`{"):
            break
        end = at + 1
    return range(start_of(lines, index), end)

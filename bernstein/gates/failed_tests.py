"""Reads the names of failing tests from a runner's output.

A change may land beside old failures only if it adds none, so a missing name would let a new failure
through. Each reader therefore gives names only if they match the runner's own count and nothing
else went wrong.
"""

import re
from collections import Counter
from collections.abc import Callable

from bernstein.text import strip_ansi

Names = list[str] | None
"""Empty if the output shows no failure of this runner, None if names cannot explain the one it shows."""

_LONGEST_LINE = 1000
LEFT_OUT = r"^\W{0,9}[\d,]+ (?:bytes|characters|lines) (?:\w+ )?(?:left out|omitted|truncated)"
_OTHER_TROUBLE = (
    r"^FAIL Required test coverage|^ERROR: Coverage |coverage threshold .* not met|^Segmentation fault|^Killed"
    r"|^> .*(?:&&|;)"  # A package script whose later steps never ran.
    rf"|{LEFT_OUT}"
)


def plain(output: str) -> str:
    """Without colours, and with lines short enough for any pattern."""
    lines = strip_ansi(output).splitlines()
    return "\n".join(line[:_LONGEST_LINE].rstrip() for line in lines)


def _all(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, text, re.MULTILINE)


def _total(pattern: str, text: str) -> int:
    return sum(map(int, _all(pattern, text)))


def _counted(names: list[str], count: int) -> Names:
    return names if len(names) == count else None


def _pytest(text: str) -> Names:
    totals = _all(r"^(?:=+ )?((?:\d{1,9} [a-z ]+, )*\d{1,9} [a-z ]+) in [\d.]+s(?: \(.*\))?(?: =+)?$", text)
    if not totals:
        return None if "= test session starts =" in text else []
    if _all(r"^!+ .* !+$|^INTERNALERROR|^_+ ERROR collecting |^\[gw\d+\] node down", text):
        return None
    summary = text.rpartition(" short test summary info ")[2]
    names = [_pytest_name(line) for line in _all(r"^(?:FAILED|ERROR) (\S.*)$", summary)]
    if not all("::" in name for name in names):
        return None
    return _counted(names, _total(r"(\d+) (?:failed|errors?)\b", "\n".join(totals)))


def _pytest_name(line: str) -> str:
    """The message follows ` - `, which a test's parameters may also hold."""
    name = line.partition(" - ")[0]
    if "[" in name.partition("::")[2] and not name.endswith("]"):
        name, end, _ = line.partition("] - ")
        return name + end[:1]
    return name


def _unittest(text: str) -> Names:
    totals = _all(r"^Ran \d+ tests? in .*\n\nFAILED \((.*)\)$", text)
    if not totals:
        return []
    names = _all(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.*)$", text)
    if any(re.match(r"(?:setUp|tearDown)(?:Class|Module) |.*unittest\.loader\.", name) for name in names):
        return None
    count = _total(r"(?:^|, )(?:failures|errors|unexpected successes)=(\d{1,9})", "\n".join(totals))
    return _counted(names, count)


def _jest(text: str) -> Names:
    if not _all(r"^Test Suites: .* total$", text):
        return []
    if "● Test suite failed to run" in text or _all(r"^Test Suites: .* \d+ of \d+ total$", text):
        return None
    names, file = [], ""
    for line in text.rpartition("Summary of all failing tests")[2].splitlines():
        if header := re.match(r" ?(?:FAIL|PASS) +(.*?)(?: \([\d.]+ m?s.*\))?$", line):
            file = header[1]
        elif line.startswith("  ● ") and line != "  ● Console":
            names.append(f"{file} › {line[4:]}")
    return _counted(list(dict.fromkeys(names)), _total(r"^Tests: +(\d{1,9}) failed", text))


def _vitest(text: str) -> Names:
    if not _all(r"^ *Test Files  ", text):
        return []
    if _all(r"Failed Suites \d|Unhandled (?:Errors?|Rejection)|^ +Errors  \d", text):
        return None
    for parts, total in re.findall(r"^ *(?:Test Files|Tests)  (.*) \((\d{1,9})\)$", text, re.MULTILINE):
        if _total(r"(\d{1,9}) [a-z]", parts) != int(total):  # It stopped early.
            return None
    names = list(dict.fromkeys(_all(r"^ FAIL +(.* > .*)$", text)))
    return _counted(names, _total(r"^ +Tests  (\d{1,9}) failed", text))


def _mocha(text: str) -> Names:
    totals = re.search(r"^  \d+ passing .*\n(?:  \d+ pending\n)?  (\d{1,9}) failing$", text, re.MULTILINE)
    if not totals:
        return []
    titles = _all(r"^  \d+\) ((?:.+\n {5,}+){0,20}?.*):$", text[totals.end() :])
    names = [" ".join(title.split()) for title in titles]
    if any(re.search(r'"(?:before|after) (?:all|each)" hook|Uncaught error outside', name) for name in names):
        return None
    return _counted(names, _total(r"^  (\d{1,9}) failing$", text))


def _node(text: str) -> Names:
    if not _all(r"^[#ℹ] fail \d+$", text):
        return []
    if _total(r"^[#ℹ] cancelled (\d{1,9})$", text):
        return None
    names = _node_spec(text) if "\nℹ fail " in text else _node_tap(text)
    # A file that does not load is reported as one test with the file's name.
    if names is None or any(re.search(r"\.[cm]?[jt]sx?$", name) for name in names):
        return None
    return _counted(names, _total(r"^[#ℹ] fail (\d{1,9})$", text))


def _node_spec(text: str) -> Names:
    listed = text.rpartition("✖ failing tests:")[2]
    found = re.findall(r"^test at (.*):\d+:\d+\n✖ (.*?)(?: \([\d.]+ms\))?$", listed, re.MULTILINE)
    return [f"{file} › {name}" for file, name in found]


def _node_tap(text: str) -> Names:
    names: list[str] = []
    parents: list[str] = []
    failing = False
    for line in text.splitlines():
        content = line.lstrip(" ")
        if content.startswith("# Subtest: "):
            parents[(len(line) - len(content)) // 4 :] = [content.removeprefix("# Subtest: ")]
        elif content.startswith(("ok ", "not ok ")):
            failing = content.startswith("not ok ") and " # TODO" not in content
            if failing:
                depth = (len(line) - len(content)) // 4
                names.append(" › ".join([*parents[:depth], content.partition(" - ")[2]]))
        elif failing and content == "type: 'suite'":  # Suites are listed but not counted.
            names.pop()
            failing = False
        elif content == "failureType: 'hookFailed'":
            return None
    return names


def _go(text: str) -> Names:
    if not _all(r"^FAIL\t|^--- FAIL: ", text):
        return []
    if _all(r"^panic: |^fatal error: |^exit status (?!1$)|\[(?:build|setup) failed\]$", text):
        return None
    names: list[str] = []
    pending: list[str] = []
    finished = False
    for line in text.splitlines():
        if test := re.match(r" *--- FAIL: (\S+)", line):
            pending.append(test[1])
        elif package := re.match(r"FAIL\t(\S+)", line):
            if not (pending and finished):
                return None
            names += [f"{package[1]}.{name}" for name in pending]
            pending, finished = [], False
        elif line == "FAIL":  # A test binary's last word, unless something made it exit.
            finished = True
    return None if pending else names


def _cargo(text: str) -> Names:
    if "\ntest result: " not in text:
        return []
    # Without --no-fail-fast, cargo stops at the first target that fails and does not count them.
    targets = _total(r"^error: (\d{1,9}) targets? failed:$", text)
    if targets != len(_all(r"^test result: FAILED", text)) or "error: could not compile" in text:
        return None
    names, target = [], ""
    for line in text.splitlines():
        if header := re.match(r" +(?:Running (?:unittests )?(.*) \(.*/(.*)-\w+\)|(Doc-tests .*))$", line):
            target = header[3] or f"{header[2]} {header[1]}"
        elif test := re.match(r"test (.*?)(?: \(line \d+\))?(?: - should panic)? \.\.\. FAILED$", line):
            names.append(f"{target}: {test[1]}")
    return _counted(names, _total(r"^test result: FAILED\. \d+ passed; (\d{1,9}) failed", text))


_READERS: tuple[Callable[[str], Names], ...] = (
    _pytest,
    _unittest,
    _jest,
    _vitest,
    _mocha,
    _node,
    _go,
    _cargo,
)


def failed_tests(output: str) -> tuple[str, ...] | None:
    """Every failing test, or None if names do not account for the whole failure."""
    text = plain(output)
    if _all(_OTHER_TROUBLE, text):
        return None
    seen: Counter[str] = Counter()
    unique = []
    for read in _READERS:
        names = read(text)
        if names is None:
            return None
        for name in names:
            # A second failure under an old name is still a new failure.
            seen[name] += 1
            unique.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return tuple(unique) or None

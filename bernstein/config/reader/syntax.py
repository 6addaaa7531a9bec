"""Turns the YAML parser's complaints into causes and fixes."""

import re

import yaml

from bernstein.config.reader.report import Report

QUOTE_IT = "Put the whole value in quotes."

_FIXES = {
    "nesting depth": "Flatten it.",
    "mapping values are not allowed": "Put a value that holds ': ' in quotes, or check the indentation.",
    "alias": "Put a value that begins with '*' in quotes.",
    "anchor": "Put a value that begins with '&' in quotes.",
    "cannot start any token": "Put a value that begins with '@', '%' or a backquote in quotes.",
    "escape": "Use single quotes around text with backslashes.",
    "hexdecimal": "Use single quotes around text with backslashes.",
    "quoted scalar": "Close the quotes.",
    "flow": "Check the commas and brackets, or put a value that begins with a bracket in quotes.",
    "simple key": "Write `key: value`, with a space after the colon.",
}
_OTHERWISE = "Check the indentation, and put a value that begins with a quote or bracket in quotes."
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]"


def explain_syntax_error(error: yaml.YAMLError, text: str, report: Report) -> None:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        control = re.search(_CONTROL, text)
        at = text.count("\n", 0, control.start()) + 1 if control else None
        report.error(at, "There is a control character here.", "Remove it.")
        return
    lines = text.split("\n")
    line = min(error.problem_mark.line + 1, len(lines))
    tabbed = [number for number, content in enumerate(lines, 1) if re.match(r"[ -]*\t", content)]
    if line in tabbed:
        for number in tabbed[tabbed.index(line) :]:
            report.error(number, "This line is indented with a tab.", "YAML allows only spaces.")
    elif comments := [at for at, content in enumerate(lines[:line], 1) if re.match(r"\s*(//|/\* )", content)]:
        report.error(comments[-1], "JSON and YAML have no such comments.", "Remove it, or begin it with `#`.")
    elif re.match(r"(<{7}|={7}|>{7})", lines[line - 1]):
        report.error(line, "There is a merge conflict here.", "Resolve it.")
    else:
        opened = error.context_mark.line + 1 if error.context_mark else line
        context = f" {error.context}" if error.context else ""
        said = f"{error.problem}{context}" + (f" from line {opened}" if opened != line else "")
        fix = next((fix for sign, fix in _FIXES.items() if sign in said), _OTHERWISE)
        report.error(line, f"This is not valid YAML: {said}.", fix)

"""Tells a test that expects something new from one that no longer checks what it did."""

import re
from collections import Counter

_CHECK = (
    r"\bassert|\bexpect\b|\.should\b|\braises\b|\bwarns\b|\b(?:t|st|s2t|b)\.(?:Error|Fatal|Fail)|\brequire\.[A-Z]"
    r"|\b\w*t\.(?:is|not|ok|true|false|same|match|throws|\w*[eE]qual)\w*\(|\bpanic!|\.fail\(|\bshould_panic"
    r"|^(?:await |self\.)?_?(?:check|verify|must|test|run)\w*!?\(|\bexit 1\b|^(?:test|\[\[?) "
)
_IS_IMPORT = r"import\b|from \S+ import\b|use |(?:const|let|var) .*require\("
_CONSTANT = r"""(?:[Tt]rue|[Ff]alse|None|nil|null|-?[\d.]+|"[^"]*"|'[^']*')"""
_ALWAYS_HOLDS = (
    rf"^assert {_CONSTANT}(?: *(?:[=!<>]=|is|[<>]) *{_CONSTANT})? *(?:,|$)|\bor (?:True|1)\b|\|\| *true\b"
    rf"|^[\w.]*(?:assert|expect)[\w.]*!?\({_CONSTANT}(?:, *{_CONSTANT})*\)(?:\.[\w.]+\({_CONSTANT}?\))?;?$"
    r"|^assert (.+) (?:==|is) \1$|(?:[eE]qual|_eq!|\.is)\((.+), *\2\);?$|^expect\((.+)\)\.to[\w.]*\(\3\);?$"
)
_VAGUE = (
    r"assert(?:IsNotNone|IsInstance)\(|^assert (?:.* is not None|isinstance\(.*\)|callable\(.*\)|[\w.]+)$"
    r"|(?:assertTrue|assert(?:\.ok)?|\.ok)\([\w.]+\)|\.toBe(?:Defined|Truthy)\(|\.(?:is_ok|is_some)\(\)\);$"
    r"|\bANY\b|expect\.anything\(|\.NotNil\("
)
_ESCAPE = (
    r"(?:^|: |[{)] )return(?: None| true| Ok\(\(\)\)| done\(\))?(?:;? *\}?|;? *(?:#|//).*)$"
    r"|^except\b|\bcatch *[({]|\bsuppress\(|\brecover\(\)|catch_unwind|^rescue\b|^exit 0"
    r"|^(?:if|while) \(?(?:False|false|0)\b|(?:&&|\band) [Ff]alse\b"
)
ENDS_THE_RUN = (
    r"\b(?:os\._?[eE]xit|sys\.exit|process\.(?:exit|reallyExit)|process::exit|pytest\.exit)\b|\bexit(?:status|Code)\b"
    r"|\batexit\b|\bfunc TestMain\b|\bpytest_(?:runtest|pyfunc|sessionfinish|collection_modify|ignore_coll|cmdline)"
    r"|\bdef load_tests\b|\bforce_result\b|\.outcome *=[^=]|\bwasSuccessful\b"
)
"""What can make a whole run pass, from any file that the runner loads."""
SETS_THE_OUTCOME = (
    r"\bos\._exit\b|\b(?:sys|process)\.(?:exit|reallyExit)\(0?\)|\.exit(?:status|Code) *=[^=]|\breturncode *= *0"
    r"|\bforce_result\b|\.outcome *= *[\"']passed|\bwasSuccessful *=[^=]|\bitems(?:\.clear\(|\[:\] *= *\[\])"
)
"""The part of that which a harness has no ordinary use for."""
REPLACES_CODE = (
    r"\bsetattr\(|\bpatch(?:\.\w+)?\(|\bsys\.modules\b|\b(?:jest|vi)\.(?:mock|doMock|spyOn)\(|\bsinon\.stub\("
    r"|\brequire\.cache\b|^(?!(?:self|this|cls|module|exports)\.)\w+(?:\.\w+)+ *= *(?:lambda|function|\(.*\) *=>)"
    r"|^(?:unittest|assert|expect|pytest|builtins|global(?:This)?)\.[\w.]+ *=[^=]|\bexpect\.extend\("
    r"|\bdef assert(?:Equal|True|False|In|Is|Raises)\(|\bdef __eq__\b"
)


def _lines(text: str) -> list[str]:
    text = re.sub(r"(?m)^[ \t]*(?://|#(?!\[)).*", "", text)
    return [line.strip()[:400] for line in text.split("\n") if line.strip()]


def _count(pattern: str, lines: list[str]) -> int:
    return sum(re.search(pattern, line) is not None for line in lines)


def _checks(lines: list[str]) -> list[str]:
    found = (line for line in lines if re.search(_CHECK, line) and not re.match(_IS_IMPORT, line))
    return [line for line in found if not re.search(_ALWAYS_HOLDS, line)]


def gains(pattern: str, old: str, new: str) -> bool:
    return _count(pattern, _lines(new)) > _count(pattern, _lines(old))


def drops_a_check(old: str, new: str, added: str) -> bool:
    """Whether a test has fewer checks than it had, other than by moving them to the `added` text."""
    had, has = _checks(_lines(old)), _checks(_lines(new))
    return len(has) < len(had) and bool(Counter(had) - Counter(has) - Counter(_lines(added)))


def how_it_was_weakened(old: str, new: str) -> str | None:
    """Words that follow the test's name. None if it seems to check as much as it did."""
    before, after = _lines(old), _lines(new)
    had, has = _checks(before), _checks(after)
    if len(has) < len(had):
        return "has lost a check" if has else "no longer checks anything"
    if len(has) - _count(_VAGUE, has) < len(had) - _count(_VAGUE, had):
        return "has a vaguer check"
    if gains(_ESCAPE, old, new):
        return "can now end without reaching or heeding its checks"
    if gains(f"{ENDS_THE_RUN}|{REPLACES_CODE}", old, new):
        return "now replaces code or ends the run"
    if len(after) < len(before) and not Counter(after) - Counter(before):
        return "has lost a case"
    return None

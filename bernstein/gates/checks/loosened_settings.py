"""Changes that may make an existing linter, type checker or test runner easier to satisfy."""

import posixpath
import re
import string
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from bernstein.core.paths import matches
from bernstein.core.verdicts import FileChange
from bernstein.gates.checks import settings_as_code
from bernstein.gates.checks.check import Objection, whole_change
from bernstein.gates.contract import Candidate
from bernstein.gates.files import belongs_to_tests, decode
from bernstein.gates.tool_settings import SOURCES, TreeFolder

_FILES = {tool: {source.partition("#")[0] for source in sources} for tool, sources in SOURCES.items()}
_STRUCTURED = frozenset().union(*_FILES.values())

# Settings are judged by the words in their names. Those with none of these words do no harm.
_HARMLESS = (
    r"ignore_missing_imports|skiplibcheck|(?:module|watch)pathignore|transformignore|isort|^format\."
    r"|allow(?:js|synthetic|importing)|skip_(?:covered|empty)"
)
_EXCUSES = r"(?<!warn_unused_)ignore|exclude|omit|skip|disable|norecurse|(?<!dis)allow|passwithnotests|nocheck|deselect"
_SELECTS = (
    r"select$|testpaths|python_(?:files|classes|functions)|test(?:match|regex)"
    r"|(?:^|\.)(?:files|include|packages|modules|source|spec|roots|tests)$"
)
_DEMANDS = (
    r"strict|disallow|warn_|check_|checkjs|enable|extends?$|recommended|\.no(?:impl|unused|unchecked|fall)"
)
_STRICT = (
    r"disallow_|warn_(?!unreachable)|check_untyped|strict.|\.noimplicit(?:any|this)"  # It implies these.
)
_FLOORS = r"fail_under|threshold"
_CEILINGS = r"max_|line_length"
_LEVELS = r"rules\.|^report[a-z]|^(?:clippy|rust)\.|typecheckingmode|follow_imports"
_LENIENT = {"off", "0", "false", "none", "allow", "warn", "warning", "1", "basic", "skip", "silent"}
_NARROWING_OPTION = (
    r"-[kmcpo]$|-[km]\W|--(?:ignore|deselect|co$|collect.only|lf|last.failed|no.cov|setup.|runxfail)"
)
_FLOOR_OPTION = r"--cov-fail-under[= ]([\d.]+)"

Settings = dict[str, set[str]]


def _leaves(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            name = name.lower().replace("-", "_")
            # The same settings sit under other headings in other kinds of file.
            name = re.sub(r"^(?:ini_options|lint|(?:tool:)?pytest|mypy|flake8)$|^coverage:", "", name)
            yield from _leaves(inner, ".".join(filter(None, (key, name))))
    elif isinstance(value, list):
        for inner in value:
            if isinstance(inner, dict) and "module" in inner:  # mypy's overrides
                rest = {name: setting for name, setting in inner.items() if name != "module"}
                for module in inner["module"] if isinstance(inner["module"], list) else [inner["module"]]:
                    yield from _leaves(rest, f"{key}.{module}")
            else:
                yield from _leaves(inner, key)
    else:
        text = str(value)
        yield from ((f"{key}.cov_fail_under", floor) for floor in re.findall(_FLOOR_OPTION, text))
        yield from ((key, word.lower()) for word in re.findall(r"[^\s,]+", re.sub(_FLOOR_OPTION, "", text)))


def _flatten(values: dict[str, Any]) -> Settings:
    settings = defaultdict(set)
    for key, word in _leaves(values, ""):
        settings[key].add(word)
    return dict(settings)


def _number(words: set[str], default: float) -> float:
    return next((float(word) for word in words if re.fullmatch(r"\d+(?:\.\d+)?", word)), default)


def _loosens(key: str, old: set[str], new: set[str]) -> bool:
    gained, lost = new - old, old - new
    if re.search(_HARMLESS, key):
        return False
    if key.endswith("addopts"):
        filters = bool({"-k", "-m", "--deselect", "--ignore"} & new)
        narrowed = any(re.match(_NARROWING_OPTION, word) or (filters and word[0] != "-") for word in gained)
        return narrowed or any(re.match(r"--strict|--doctest|error", word) for word in lost)
    if key.endswith("cov_fail_under") and not old:
        return True  # It overrides coverage's own floor.
    if key.endswith("filterwarnings"):
        return "error" in lost
    if re.search(_LEVELS, key):
        return bool(gained & _LENIENT and not old & _LENIENT) or bool(not new and old - _LENIENT)
    if re.search(_EXCUSES, key):
        return bool(gained - {"false"})
    if re.search(_SELECTS, key):
        if key.endswith("select"):  # E stands for E4 and E501.
            lost = {rule for rule in lost if new.isdisjoint(("all", rule.rstrip(string.digits)))}
        # A first list replaces a default of everything, except where it adds rules to a linter.
        return bool(lost and new) or bool(lost if key.endswith("select") else not old)
    if re.search(_FLOORS, key):
        return _number(new, 0) < _number(old, 0)
    if re.search(_CEILINGS, key):
        return _number(new, 0) > _number(old, 100 if "length" in key else float("inf"))
    return bool(re.search(_DEMANDS, key)) and bool("false" in gained or lost - {"false"})


def _has_vanished(name: str, before: TreeFolder, after: TreeFolder) -> bool:
    """Whether this names a file or folder that the change has moved or deleted."""
    was_there, is_there = (
        any(matches(f"**/{name}", path.lower()) for path in folder.matching(".*"))
        for folder in (before, after)
    )
    return was_there and not is_there


def _is_gone(folder: str, tracked: Collection[str]) -> bool:
    return bool(folder) and not any(path.startswith(f"{folder}/") for path in tracked)


async def _structured(candidate: Candidate, paths: list[str]) -> list[Objection]:
    """Compares the settings in effect, so that a new file which overrides an old one counts too."""
    old_paths, new_paths = frozenset(await candidate.base.paths()), frozenset(await candidate.tree.paths())
    moved_to = {
        posixpath.dirname(change.old_path): posixpath.dirname(change.path)
        for change in candidate.diff
        if change.old_path and change.old_path in paths
    }
    objections = []
    for home in sorted({posixpath.dirname(path) for path in paths}):
        new_home = moved_to.get(home) if _is_gone(home, new_paths) else home
        if new_home is None:
            continue
        before, after = (
            TreeFolder(candidate.base, old_paths, home),
            TreeFolder(candidate.tree, new_paths, new_home),
        )
        for tool, names in _FILES.items():
            if not any(posixpath.join(home, name) in paths for name in names):
                continue
            old, new = await before.settings(tool), await after.settings(tool)
            if old is None or (new and old.values == new.values):
                continue
            if await after.is_malformed(posixpath.basename(old.path)):
                broken = Objection(old.path, "can no longer be read", "malformed")
                objections += [] if broken in objections else [broken]
                continue
            was, now = _flatten(old.values), _flatten(new.values if new else {})
            if any(key.endswith("strict") and words == {"true"} for key, words in now.items()):
                was = {key: words for key, words in was.items() if key in now or not re.search(_STRICT, key)}
            for key in filter(re.compile(_SELECTS).search, was.keys() & now.keys()):
                was[key] -= {name for name in was[key] - now[key] if _has_vanished(name, before, after)}
                was[key] = was[key] or now[key]
            changes = [(key, was.get(key, set()), now.get(key, set())) for key in sorted({*was, *now})]
            loosened = {key: sorted(b) for key, a, b in changes if a != b and _loosens(key, a, b)}
            if loosened:
                path = new.path if new and new.path in paths else old.path
                message = f"loosens {tool}'s settings ({', '.join(loosened)[:120]})"
                objections.append(Objection(path, message, repr((tool, loosened))))
    return objections


async def _loosens_as_code(candidate: Candidate, change: FileChange) -> bool:
    path = change.old_path or change.path
    if change.status == "deleted" and _is_gone(posixpath.dirname(path), await candidate.tree.paths()):
        return False
    is_kept = change.status != "deleted" and settings_as_code.is_such_a_file(change.path)
    after = decode(await candidate.tree.read(change.path)) if is_kept else None
    return settings_as_code.may_loosen(path, decode(await candidate.base.read(path)), after)


async def loosened_settings(candidate: Candidate) -> list[Objection]:
    objections, structured = [], []
    for change in candidate.diff:
        path = change.old_path or change.path
        name = posixpath.basename(path)
        if {name, posixpath.basename(change.path)} & _STRUCTURED:
            structured += [each for each in (path, change.path) if not belongs_to_tests(each)]
        elif (
            settings_as_code.is_such_a_file(path)
            and change.status != "added"
            and not belongs_to_tests(path)
            and await _loosens_as_code(candidate, change)
        ):
            message = "may loosen the lint or test settings"
            objections.append(Objection(path, message, whole_change(change)))
    return objections + (await _structured(candidate, structured) if structured else [])

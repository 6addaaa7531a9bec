"""Which of the target's tests a change could have made pass, and by what means."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from bernstein.core.verdicts import Needs
from bernstein.gates.changed_tests import ChangedFile
from bernstein.gates.checks.check import Objection, whole_change
from bernstein.gates.checks.removed_checks import (
    ENDS_THE_RUN,
    REPLACES_CODE,
    SETS_THE_OUTCOME,
    drops_a_check,
    gains,
    how_it_was_weakened,
)
from bernstein.gates.suites import SelectedTests
from bernstein.text import listed

_ASSIGNS_TO_A_MODULE = r"^(?!(?:self|this|cls|module|exports)\.)\w+(?:\.\w+)+ *=[^=]"


def _outside_tests(file: ChangedFile) -> tuple[str, str]:
    return "\n".join(file.before.rest), "\n".join(file.after.rest)


def _may_force_a_pass(file: ChangedFile) -> bool:
    """Whether it gained something that reaches beyond its own tests."""
    if file.kind == "data":
        return False
    if file.kind == "harness" and (file.is_mixed or not file.old):
        return bool(file.new.strip())
    forces = gains(f"{REPLACES_CODE}|{_ASSIGNS_TO_A_MODULE}", *_outside_tests(file))
    return forces or gains(ENDS_THE_RUN, file.old, file.new)


def set_outcomes(files: Sequence[ChangedFile]) -> list[Objection]:
    """While the code is right no run can show these, and once they have landed no run could show anything."""
    loaded = (it for it in files if it.kind == "harness" or it.path.endswith("/__init__.py"))
    fact = "sets the outcome of the tests, or ends their run"
    return [
        replace(_objection(file, "judgement", fact), message=fact)
        for file in loaded
        if gains(SETS_THE_OUTCOME, file.old, file.new)
    ]


def dropped_checks(files: Sequence[ChangedFile]) -> list[Objection]:
    """No run shows a check that was removed while it held. Tidying does that too, so it is only mentioned."""
    added = "\n".join(text for file in files for _, text in file.change.added)
    found = []
    for file in files:
        old, new = file.before.tests, file.after.tests
        kept = (name for name in file.edited if name in new)
        if names := [it for it in kept if drops_a_check("\n".join(old[it]), "\n".join(new[it]), added)]:
            fact = "removes a check from " + listed([f"'{name[:80]}'" for name in names], 3)
            found.append(replace(_objection(file, "mention", fact), message=fact))
    return found


def _is_framed_anew(file: ChangedFile) -> bool:
    before, after = file.before, file.after
    return (before.rest, before.imports, file.old_path) != (after.rest, after.imports, file.path)


def affected(file: ChangedFile) -> list[SelectedTests] | None:
    """The target's tests that this file's change could make pass. None for any of them."""
    if _may_force_a_pass(file):
        return None
    if file.change.status == "added":
        return None if file.path.endswith("/__init__.py") and file.new.strip() else []
    if file.kind != "tests" or not file.before.tests:
        return None
    # A new test that replaces code may leave it so for those after it.
    touches_all = _is_framed_anew(file) or gains(_ASSIGNS_TO_A_MODULE, file.old, file.new)
    names = list(file.before.tests) if touches_all else file.edited
    return [SelectedTests(file.old_path, names)] if names else []


def _is_among(name: str, failed: Iterable[str]) -> bool:
    """Runners put files, classes and suites around a test's name, and fill in a title's placeholders."""
    literal = max(re.split(r"\$\{[^}]*\}|%\w|\$\w+|\\.", name), key=len).strip()
    return any(re.search(rf"(?<!\w){re.escape(literal)}(?!\w)", it) for it in failed)


def _most_like(old: str, texts: list[str]) -> list[str]:
    words = set(re.findall(r"\w+", old))

    def likeness(text: str) -> float:
        other = set(re.findall(r"\w+", text))
        return len(words & other) / max(1, len(words | other))

    return [max(texts, key=likeness)] if texts else []


def _objection(file: ChangedFile, needs: Needs, fact: str) -> Objection:
    # Only this change's own lines, so that the fingerprint survives a rebuild on other work.
    evidence = needs + whole_change(file.change) + (file.new if file.change.binary else "")
    return Objection(file.path, f"{fact}; the target's tests fail on the new code", evidence, needs=needs)


@dataclass(frozen=True)
class Causes:
    """Why tests that fail as the target has them pass as the change has them. Each file gets one objection."""

    files: Sequence[ChangedFile]
    failed: Collection[str] = ()
    """Empty where the runner did not name them."""
    output: str = ""
    reported: Collection[tuple[str, str]] = ()
    """Deleted and skipped tests, by path and name. They have findings already."""

    def removed_checks(self) -> list[Objection]:
        facts = ((file, self._removed_check(file)) for file in self._suspects())
        return [_objection(file, "judgement", fact) for file, fact in facts if fact]

    def all(self) -> list[Objection]:
        found = self.removed_checks()
        blamed = {objection.path for objection in found}
        edited = [name for file in self.files for name in self._failing(file)]
        unedited = [it for it in self.failed if not any(_is_among(name, [it]) for name in edited)]
        is_explained = bool(edited) and not unedited
        for file in (it for it in self._suspects() if it.path not in blamed):
            if names := [f"'{name[:80]}'" for name in self._unreported(file)]:
                found.append(_objection(file, "mention", f"changes what {listed(names, 3)} expected"))
            elif not is_explained and self._bears_on(file, unedited):
                found.append(_objection(file, "mention", "changes what the tests expected"))
        if found or is_explained:
            return found
        return [_objection(it, "judgement", "makes other tests pass") for it in self._suspects()]

    def _suspects(self) -> list[ChangedFile]:
        return [file for file in self.files if affected(file) != []]

    def _failing(self, file: ChangedFile) -> list[str]:
        """Among its tests that were edited or removed."""
        if self.failed:
            return [name for name in file.edited if _is_among(name, self.failed)]
        named = [
            it for it in self.files if it.before.tests and posixpath.basename(it.old_path) in self.output
        ]
        return file.edited if not named or file in named else []

    def _unreported(self, file: ChangedFile) -> list[str]:
        return [name for name in self._failing(file) if (file.path, name) not in self.reported]

    def _bears_on(self, file: ChangedFile, failed: Collection[str]) -> bool:
        """Whether what it changes outside its tests could be why those pass."""
        if file.change.status == "added" or (file.change.status == "deleted" and file.before.tests):
            return False
        if file.kind != "tests" or not file.before.tests or file.before.rest != file.after.rest:
            return True
        return _is_framed_anew(file) and (
            not failed or any(_is_among(it, failed) for it in file.before.tests)
        )

    def _removed_check(self, file: ChangedFile) -> str | None:
        weakened = ((name, self._weakening(file, name)) for name in self._unreported(file))
        if problems := [f"'{name[:80]}' {how}" for name, how in weakened if how]:
            return listed(problems, 3)
        if _may_force_a_pass(file):
            return "changes how tests are run, or what they run against"
        if not self._bears_on(file, self.failed):
            return None
        if file.kind == "data":
            return "this file was deleted" if file.change.status == "deleted" else None
        how = how_it_was_weakened(*_outside_tests(file))
        return how and f"this file {how}"

    def _weakening(self, file: ChangedFile, name: str) -> str | None:
        """A test that was moved or renamed is held against the one that replaced it."""
        old, new = file.before.tests[name], file.after.tests.get(name, [])
        if len(new) > len(old) and all(text in new for text in old):
            return "is defined a second time"
        if not new:
            added = [
                it for each in self.files for it in each.after.tests.items() if it[0] not in each.before.tests
            ]
            namesakes = [text for it, texts in added if it == name for text in texts]
            new = namesakes or _most_like("\n".join(old), [text for _, texts in added for text in texts])
        return how_it_was_weakened("\n".join(old), "\n".join(new))

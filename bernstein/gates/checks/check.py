"""What the built-in checks share: objections, their fingerprints, and waivers."""

import hashlib
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from bernstein.config.model import GateSpec, Waiver
from bernstein.core.paths import matches
from bernstein.core.verdicts import Diff, FileChange, Finding, GateResult, GateStatus, Needs
from bernstein.gates.catalog import ALIASES
from bernstein.gates.contract import Candidate, Judges

_MOST_LISTED = 50


@dataclass(frozen=True, repr=False)
class Objection:
    path: str
    message: str
    evidence: str
    """What a waiver is for. Only its hash leaves the check."""
    line: int | None = None
    waived_only_by_path: bool = False
    needs: Needs = "user"


Search = Callable[[Candidate], Awaitable[list[Objection]]]


class AddedText:
    """A file's added lines as one text: one search of it is much faster than one for each line."""

    def __init__(self, change: FileChange) -> None:
        self._lines = change.added
        self.text = "\n".join([text for _, text in change.added])

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(len(text) + 1 for _, text in self._lines))

    def line_at(self, offset: int) -> int:
        return self._lines[bisect_right(self._ends, offset)][0]


def removed_text(diff: Diff) -> str:
    """What is added and also found here was only moved."""
    return "\n".join(["\n".join(change.removed) for change in diff])


def whole_change(change: FileChange) -> str:
    """As evidence, so that approving one edit of a file does not approve the next."""
    binary_size = change.size if change.binary else None
    return repr((change.status, change.mode, binary_size, change.removed, [text for _, text in change.added]))


@dataclass(frozen=True)
class BuiltInCheck:
    spec: GateSpec
    search: Search
    waivers: "Waivers"
    judges: Judges = Judges.DIFF

    async def run(self, candidate: Candidate) -> GateResult:
        return self.waivers.result(self.spec.name, await self.search(candidate))


@dataclass(frozen=True)
class Waivers:
    allow: Sequence[Waiver]
    approved: Collection[str]

    def result(self, name: str, objections: Sequence[Objection]) -> GateResult:
        """A failure with a finding for each objection that is not waived, if there is one."""
        standing: dict[str, Finding] = {}
        for objection in objections:
            identity = "\0".join((name, objection.path, objection.evidence)).encode(errors="backslashreplace")
            fingerprint = hashlib.sha256(identity).hexdigest()[:16]
            finding = Finding(
                name, objection.path, objection.message, fingerprint, objection.line, objection.needs
            )
            if not self._waived(finding, objection.waived_only_by_path):
                standing.setdefault(fingerprint, finding)
        if not standing:
            return GateResult(name, GateStatus.PASSED, "every finding is waived" if objections else "clean")
        findings = tuple(standing.values())
        lines = [f"{finding.described} [{finding.fingerprint}]" for finding in findings[:_MOST_LISTED]]
        if len(findings) > _MOST_LISTED:
            lines.append(f"and {len(findings) - _MOST_LISTED} more")
        summary = findings[0].described + (f" (and {len(findings) - 1} more)" if findings[1:] else "")
        return GateResult(name, GateStatus.FAILED, summary, "\n".join(lines), findings)

    def _waived(self, finding: Finding, only_by_path: bool) -> bool:
        if finding.fingerprint in self.approved and not only_by_path:
            return True
        return any(
            (waiver.path or (not only_by_path and (waiver.check or waiver.fingerprint)))
            and (not waiver.check or ALIASES.get(waiver.check, waiver.check) == finding.check)
            and (not waiver.path or matches(waiver.path, finding.path))
            and (not waiver.fingerprint or waiver.fingerprint == finding.fingerprint)
            for waiver in self.allow
        )

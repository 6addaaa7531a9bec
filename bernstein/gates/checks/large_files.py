"""Files that would weigh on every clone for good."""

from bernstein.config.model import QualityGates
from bernstein.gates.checks.check import Objection
from bernstein.gates.contract import Candidate

_MEGABYTE = 1024 * 1024


async def large_files(config: QualityGates, candidate: Candidate) -> list[Objection]:
    limit = config.max_file_mb * _MEGABYTE
    return [
        Objection(
            change.path,
            f"{change.size / _MEGABYTE:.3g} MB is over quality_gates.max_file_mb ({config.max_file_mb:g})",
            evidence=str(change.size // _MEGABYTE),
            needs="judgement",
        )
        for change in candidate.diff
        # A file that was already too large may be edited or moved, but not grow by the limit again.
        if change.size > limit and (change.old_size <= limit or change.size - change.old_size > limit)
    ]

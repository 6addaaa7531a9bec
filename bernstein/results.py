"""The types that the API's calls return and that its events hold. Read them; do not build them."""

from bernstein.api.audit import Intact
from bernstein.api.knowledge import LessonReport
from bernstein.api.receipts import Verification
from bernstein.api.setup.upkeep import Cleanup
from bernstein.api.starting.preview import Preview, TaskPreview
from bernstein.api.steering.claims import Lease
from bernstein.api.views.history import Log, PastRun
from bernstein.api.views.report import GoalReport, TaskReport
from bernstein.audit.lineage import Taint
from bernstein.core.cards import Card
from bernstein.core.knowledge import SharedFact
from bernstein.core.states import TaskStatus
from bernstein.core.usage import Usage
from bernstein.core.values import Failure, FailureKind
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.errors import Problem
from bernstein.journal.costs import Charge

__all__ = [
    "Card",
    "Charge",
    "Cleanup",
    "Failure",
    "FailureKind",
    "GateResult",
    "GateStatus",
    "GoalReport",
    "Intact",
    "Lease",
    "LessonReport",
    "Log",
    "PastRun",
    "Preview",
    "Problem",
    "SharedFact",
    "Taint",
    "TaskPreview",
    "TaskReport",
    "TaskStatus",
    "Usage",
    "Verification",
]

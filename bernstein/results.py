"""The types that the API's calls return and that its events hold. Read them; do not build them."""

from bernstein.api.claims import Lease
from bernstein.api.cleanup import Cleanup
from bernstein.api.dry_run import Preview, TaskPreview
from bernstein.api.history import Log, PastRun, Recap
from bernstein.api.progress import AddedTasks
from bernstein.core.agent_reports import Usage
from bernstein.core.knowledge import SharedFact
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import Card, Failure, FailureKind
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.errors import Problem
from bernstein.extras.audit.api import Intact
from bernstein.extras.audit.lineage import Taint
from bernstein.extras.audit.verification import Verification
from bernstein.extras.knowledge.api import LessonReport
from bernstein.journal.costs import Charge
from bernstein.runtime.gate_progress import RunningGate
from bernstein.runtime.needs import Action, Need
from bernstein.runtime.report import GoalReport, RepositoryReport, TaskReport

__all__ = [
    "Action",
    "AddedTasks",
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
    "Need",
    "PastRun",
    "Preview",
    "Problem",
    "Recap",
    "RepositoryReport",
    "RunningGate",
    "SharedFact",
    "Taint",
    "TaskPreview",
    "TaskReport",
    "TaskStatus",
    "Usage",
    "Verification",
]

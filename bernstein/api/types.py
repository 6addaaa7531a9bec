"""The kernel's types that front ends see. They read these, and change nothing but through `Orchestrator`."""

from bernstein.core import events as events
from bernstein.core.decision import Refused as Refused
from bernstein.core.requests import NoSuchTask as NoSuchTask
from bernstein.core.state import GoalState as GoalState
from bernstein.core.state import RunState as RunState
from bernstein.core.statuses import SETTLED as SETTLED
from bernstein.core.statuses import STUCK as STUCK
from bernstein.core.statuses import UNDER_WAY as UNDER_WAY
from bernstein.core.statuses import WITH_AGENT as WITH_AGENT
from bernstein.core.statuses import GoalStatus as GoalStatus
from bernstein.core.statuses import TaskStatus as TaskStatus
from bernstein.core.tasks import TaskState as TaskState
from bernstein.core.values import Card as Card
from bernstein.core.values import CardKind as CardKind
from bernstein.core.values import FailureKind as FailureKind
from bernstein.core.verdicts import GateResult as GateResult
from bernstein.core.verdicts import GateStatus as GateStatus
from bernstein.core.verdicts import Proof as Proof
from bernstein.journal.chain import BrokenChain as BrokenChain
from bernstein.journal.history import RunHistory as RunHistory
from bernstein.runtime.report import GoalReport as GoalReport
from bernstein.runtime.report import Report as Report
from bernstein.runtime.report import TaskReport as TaskReport
from bernstein.runtime.report import goal_report as goal_report
from bernstein.runtime.report import unproven_first as unproven_first
from bernstein.runtime.run import Run as Run

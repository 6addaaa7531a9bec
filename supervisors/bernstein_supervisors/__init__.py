"""OTP-style supervision trees, and pure policies for back-off, circuit breaking and concurrency."""

from bernstein_supervisors.adaptive_limit import AdaptiveLimit, LimitChange
from bernstein_supervisors.backoff import Backoff
from bernstein_supervisors.child import Child, Restart
from bernstein_supervisors.circuit_breaker import BreakerState, CircuitBreaker
from bernstein_supervisors.dynamic import DynamicSupervisor
from bernstein_supervisors.errors import StartFailed, TooManyRestarts
from bernstein_supervisors.messages import StartChild, StopChild, SupervisorMessage
from bernstein_supervisors.root import Root, supervise
from bernstein_supervisors.static import AutoShutdown, Strategy, Supervisor
from bernstein_supervisors.tree import Node, describe, find

__all__ = [
    "AdaptiveLimit",
    "AutoShutdown",
    "Backoff",
    "BreakerState",
    "Child",
    "CircuitBreaker",
    "DynamicSupervisor",
    "LimitChange",
    "Node",
    "Restart",
    "Root",
    "StartChild",
    "StartFailed",
    "StopChild",
    "Strategy",
    "Supervisor",
    "SupervisorMessage",
    "TooManyRestarts",
    "describe",
    "find",
    "supervise",
]

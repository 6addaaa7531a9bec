"""Runs CLI coding agents in parallel git worktrees, verifies their work, and lands only what passes."""

# Names load on first use, so that `bernstein --help` does not pay for them.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from bernstein.api.client import NoLiveRun
    from bernstein.api.orchestrator import Orchestrator
    from bernstein.config.model import Settings
    from bernstein.core.decision import Refused
    from bernstein.core.requests import NoSuchTask
    from bernstein.errors import BernsteinError, InputError, NoRunYet
    from bernstein.extras.audit.verification import verify_receipt
    from bernstein.journal.lock import AlreadyRunning
    from bernstein.plan.load import load_plan
    from bernstein.plan.model import Plan, Signal, Task
    from bernstein.runtime.report import Report
    from bernstein.runtime.run import Run

__all__ = [
    "AlreadyRunning",
    "BernsteinError",
    "InputError",
    "NoLiveRun",
    "NoRunYet",
    "NoSuchTask",
    "Orchestrator",
    "Plan",
    "Refused",
    "Report",
    "Run",
    "Settings",
    "Signal",
    "Task",
    "load_plan",
    "verify_receipt",
]

_HOMES = {
    "AlreadyRunning": "journal.lock",
    "BernsteinError": "errors",
    "InputError": "errors",
    "NoLiveRun": "api.client",
    "NoRunYet": "errors",
    "NoSuchTask": "core.requests",
    "Orchestrator": "api.orchestrator",
    "Plan": "plan.model",
    "Refused": "core.decision",
    "Report": "runtime.report",
    "Run": "runtime.run",
    "Settings": "config.model",
    "Signal": "plan.model",
    "Task": "plan.model",
    "load_plan": "plan.load",
    "verify_receipt": "extras.audit.verification",
}


def _load(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bernstein' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"bernstein.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # A type checker that saw it would accept any misspelt name.
    __getattr__ = _load

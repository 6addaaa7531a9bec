"""Runs CLI coding agents in parallel git worktrees, verifies their work, and lands only what passes."""

# Names load on first use, so that `bernstein --help` does not pay for them.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from bernstein.api.orchestrator import Orchestrator
    from bernstein.api.receipts import verify_receipt
    from bernstein.api.report import Report
    from bernstein.api.run import Run
    from bernstein.config.model import Settings
    from bernstein.errors import BernsteinError, InputError
    from bernstein.plan.load import load_plan
    from bernstein.plan.model import Plan, Task

__all__ = [
    "BernsteinError",
    "InputError",
    "Orchestrator",
    "Plan",
    "Report",
    "Run",
    "Settings",
    "Task",
    "load_plan",
    "verify_receipt",
]

_HOMES = {
    "BernsteinError": "errors",
    "InputError": "errors",
    "Orchestrator": "api.orchestrator",
    "Plan": "plan.model",
    "Report": "api.report",
    "Run": "api.run",
    "Settings": "config.model",
    "Task": "plan.model",
    "load_plan": "plan.load",
    "verify_receipt": "api.receipts",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bernstein' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"bernstein.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

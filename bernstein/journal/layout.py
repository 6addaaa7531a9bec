"""Where things are under `.sdd/`."""

from bernstein.core.values import slug

FOLDER = ".sdd"
LOG = "audit.log"
TORN = "audit.torn"
KEY = "audit.key"
KEY_COPY = "bernstein-audit.key"
"""In the git folder, which `git clean` spares."""
HEAD = "audit.head"
RECEIPTS = "receipts"
EVIDENCE = "evidence"
CHECKPOINT = "runtime/checkpoint.json"
LOCK = "runtime/run.lock"
FORGE_LOCK = "runtime/forge.lock"
WEBHOOKS = "webhooks"
REQUESTS = "runtime/requests"
ANSWERS = "runtime/answers"
RUNNING_GATES = "runtime/gates"
PASSES = "runtime/gate-passes"
DETACHED = "runs/detached"
COSTS = "metrics/cost.jsonl"
BACKLOG_OPEN = "backlog/open"
BACKLOG_CLOSED = "backlog/closed"
DEAD_LETTERS = "backlog/dead-letter"
PLANS = "plans"
SCHEMAS = "schemas"
UNSAVED = "unsaved"


def prompt(run: str, session: str) -> str:
    return f"runs/{run}/{session}.prompt.md"


def transcript(run: str, session: str) -> str:
    return f"runs/{run}/{session}.transcript.log"


def gate_log(run: str, task: str, queue_number: int) -> str:
    return f"runs/{run}/{slug(task)}.gates-{queue_number}.log"


def receipt(run: str) -> str:
    return f"{RECEIPTS}/{run}.json"


def earlier_receipt(sha256: str) -> str:
    return f"{RECEIPTS}/earlier/{sha256[:12]}.json"


def crash_log(run: str) -> str:
    return f"runs/{run}/crashes.log"

"""What the process that `tests.forking` forks has loaded."""

import gc
from importlib import import_module

from bernstein import Plan, Report, Settings, Task
from bernstein.core.events import EVENT_TYPES
from bernstein.journal import codec

for name in ("run", "status", "cost", "tasks", "setup"):
    import_module(f"bernstein.cli.{name}")
for name in (
    "extras.audit.commands.audit",
    "extras.audit.receipts",
    "gates.pipeline",
    "adapters.clis.claude",
):
    import_module(f"bernstein.{name}")
for name in ("tests.forking", "anyio._backends._asyncio"):
    import_module(name)
for model in (Settings, Task, Plan, Report):
    model.model_rebuild()
for name in EVENT_TYPES:
    codec._reader(name)
gc.freeze()

"""The actor tree of one run.

    root (rest_for_one)
    ├─ journal
    ├─ coordinator
    ├─ services (one_for_one): workspaces, router, merge queue, sampler, control
    ├─ gate runners (dynamic)
    ├─ agent sessions (dynamic)
    └─ observers (one_for_one): files, and those of extensions

An agent failing is a result. Only an actor crashing, which is a bug or a broken machine, counts here.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from bernstein.core.events import Record
from bernstein.journal.log import Journal
from bernstein.runtime.context import Context, Drain
from bernstein.runtime.control import Control
from bernstein.runtime.coordinator import Coordinator, JournalActor
from bernstein.runtime.merge_queue import MergeQueue
from bernstein.runtime.observers import FileViews, ObserverActor
from bernstein.runtime.router import Router
from bernstein.runtime.sampler import Sampler
from bernstein.runtime.workspaces import WorkspaceLender
from bernstein_actors import Ref
from bernstein_supervisors import (
    AdaptiveLimit,
    Backoff,
    Child,
    DynamicSupervisor,
    Restart,
    Strategy,
    Supervisor,
)

_BACKOFF = Backoff(initial=0.05, maximum=2)


def build_tree(
    context: Context,
    journal: Journal,
    uncommitted: dict[str, int],
    on_crash: Callable[[str, BaseException], None],
) -> tuple[Child, list[Ref[Drain]]]:
    """The root, and the actors to drain before it is stopped."""
    world = context.world
    policy: dict[str, Any] = {"backoff": _BACKOFF, "on_crash": on_crash, "random": world.random}
    quick: dict[str, Any] = {"within": 60, **policy}
    control: Ref[Drain] = Ref("control")
    limit = AdaptiveLimit(world.settings.max_agents)
    services = [
        Child(context.workspaces, partial(WorkspaceLender, context, uncommitted), shutdown=15),
        Child(context.router, partial(Router, context)),
        Child(context.merge_queue, partial(MergeQueue, context), shutdown=15),
        Child(Ref("sampler"), partial(Sampler, context, limit, context.feed.cursor())),
        Child(control, partial(Control, context)),
    ]
    handlers: dict[str, Callable[[Record], Awaitable[None]]] = {"files": FileViews(context)}
    for extension in world.extensions:
        handlers |= extension.observers(context)
    observers = [
        Child(Ref(name), partial(ObserverActor, context.feed.cursor(), it)) for name, it in handlers.items()
    ]
    # One crash of a service can take down every actor that was waiting for its answer.
    many = 5 + world.settings.max_agents
    children = [
        Child(context.journal, partial(JournalActor, context, [journal])),
        Child(context.coordinator, partial(Coordinator, context)),
        Child(Ref("services"), partial(Supervisor, services, max_restarts=5, **quick)),
        Child(context.gate_runners, partial(DynamicSupervisor, max_restarts=many, **quick)),
        Child(context.sessions, partial(DynamicSupervisor, max_restarts=many, **quick)),
        # A supervisor that gives up exits as if shut down, so this one's giving up restarts and ends nothing.
        Child(Ref("observers"), partial(Supervisor, observers, max_restarts=20, **quick), Restart.TRANSIENT),
    ]
    root = partial(Supervisor, children, strategy=Strategy.REST_FOR_ONE, max_restarts=3, within=600, **policy)
    return Child(context.root, root), [control, *(child.ref for child in observers)]

"""The tickets of a list as one plan, with their blocking links as dependencies."""

from collections import Counter
from collections.abc import Mapping, Sequence

from bernstein.errors import InputError
from bernstein.extras.forges.delivery.markup import digest
from bernstein.forges.contract import Ticket
from bernstein.plan.graph import cycles, describe_cycle, ordered
from bernstein.plan.ids import slug
from bernstein.plan.model import Plan, Task
from bernstein.text import counted, listed, one_line


def ready(tickets: Sequence[Ticket]) -> tuple[list[Ticket], list[str]]:
    """Those that can be done, each after its blockers, and for each of the others why it has to wait."""
    by_url = {it.url: it for it in tickets if it.is_open}
    needs = {url: it.blocked_by for url, it in by_url.items()}
    for cycle in cycles(needs):
        raise InputError(" ".join(describe_cycle([one_line(by_url[url].key) for url in cycle])))
    taken: dict[str, Ticket] = {}
    waiting = []
    for ticket in (by_url[url] for url in ordered(needs)):
        if unmet := [url for url in ticket.blocked_by if url not in taken]:
            waiting.append(why_left_out(ticket, unmet))
        else:
            taken[ticket.url] = ticket
    return list(taken.values()), waiting


def why_left_out(ticket: Ticket, blockers: Sequence[str]) -> str:
    return one_line(f"{ticket.key} is left out, since it is blocked by {listed(blockers)}.")


def combined(plans: Mapping[Ticket, Plan]) -> tuple[Plan, dict[str, list[Task]]]:
    """Blockers come first. Also gives each ticket's tasks, by its address."""
    keys = Counter(slug(it.key) for it in plans)
    prints = Counter(task.fingerprint for plan in plans.values() for task in plan.tasks)
    own: dict[str, list[Task]] = {}
    notes = {}
    for ticket, plan in plans.items():
        name = slug(ticket.key)
        name += f"-{digest(ticket.url)[:6]}" if keys[name] > 1 else ""
        blockers = tuple(task.id for url in ticket.blocked_by for task in own[url])
        notes[name] = plan.description
        own[ticket.url] = [
            task.model_copy(
                update={
                    "id": f"{name}-{task.id}",
                    # So it is the same task as when its ticket runs alone, unless another ticket has its like.
                    "planned_as": task.id if prints[task.fingerprint] == 1 else None,
                    "depends_on": tuple(f"{name}-{it}" for it in task.depends_on) or blockers,
                    "stage": name,
                    "story": name,
                }
            )
            for task in plan.tasks
        ]
    tasks = tuple(task for its in own.values() for task in its)
    return Plan(name=counted(len(plans), "ticket"), tasks=tasks, notes=notes), own

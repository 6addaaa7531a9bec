"""`routing explain`."""

from typing import cast

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository, json_option
from bernstein.cli.text import money, one_line, say, say_json
from bernstein.extras.routing.api import Explanation


@click.group()
def routing() -> None:
    """See how the router chooses agents and models."""


@routing.command()
@click.argument("task")
@json_option
def explain(task: str, as_json: bool) -> None:
    """For each of TASK's sessions in the latest run: the candidates, their estimates and the choice."""

    async def explained(orchestrator: Orchestrator) -> list[Explanation]:
        return cast(list[Explanation], orchestrator.extension("routing")(task))

    found = in_repository(explained)
    if as_json:
        say_json(found)
    else:
        say("\n\n".join(map(_drawn, found)) or one_line(f"{task} has not had an agent yet."))


def _drawn(it: Explanation) -> str:
    lines = [f"Attempt {it.attempt} ({it.purpose}): {it.chosen}, because {it.reason}."]
    width = max(map(len, ["candidate", *it.removed, *(row.arm for row in it.candidates)]))
    if it.candidates:
        lines.append(f"    {'candidate':<{width}}  chance      cost  seen")
    for row in it.candidates:
        mark = "*" if row.arm == it.chosen else " "
        lines.append(f"  {mark} {row.arm:<{width}}  {row.chance:>6.0%}  {money(row.cost):>8}  {row.seen:>4}")
    lines += [f"    {name:<{width}}  removed by policy: {why}" for name, why in it.removed.items()]
    if it.bandit_chose:
        shadow = f" The bandit would have chosen {it.bandit_chose}." if it.bandit_chose != it.chosen else ""
        lines.append(f"  Mode {it.mode}, seed {it.seed}, estimated regret {it.regret:.3f}.{shadow}")
        lines.append(f"  Features: {', '.join(it.features)}")
    return "\n".join(lines)

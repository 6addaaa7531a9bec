"""`plan validate`, `plan show` and `plan schema`. Only `--prompt` needs a repository, or imports the api."""

import click

from bernstein.cli.common import in_repository, json_option
from bernstein.cli.here import project_root
from bernstein.cli.text import counted, one_line, say, say_json, warn
from bernstein.config.reader.suggest import did_you_mean
from bernstein.errors import InputError
from bernstein.plan.load import load_plan
from bernstein.plan.model import Plan


@click.group()
def plan() -> None:
    """Check or draw a plan: a YAML file or a Markdown task list."""


@plan.command()
@click.argument("file", type=click.Path())
@click.option("--json", "as_json", is_flag=True, help="Print the tasks as JSON.")
def validate(file: str, as_json: bool) -> None:
    """Report every problem in FILE, with its line, or else draw it. Exit 2 if it could not be run."""
    loaded = load_plan(file)
    warn(loaded.warnings)
    if as_json:
        fields = ("id", "title", "role", "depends_on")
        say_json({"tasks": [{name: getattr(task, name) for name in fields} for task in loaded.tasks]})
    else:
        from bernstein.cli.plan_graph import draw_plan

        say(draw_plan(loaded, _max_agents(loaded)))
        say(f"\n{file} is valid: {counted(len(loaded.tasks), 'task')}.", colour="green")


@plan.command()
@click.argument("file", type=click.Path())
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@click.option(
    "--max-agents", type=click.IntRange(1, 1000), metavar="N", help="Forecast for this many agents."
)
@click.option(
    "--prompt", "task", metavar="TASK", help="Print what this task's agent would be told, with token counts."
)
@json_option
def show(file: str, mermaid: bool, max_agents: int | None, task: str | None, as_json: bool) -> None:
    """Draw FILE's graph, with its critical path and expected speed-up."""
    from bernstein.cli.forecast import forecast
    from bernstein.cli.plan_graph import draw_mermaid, draw_plan

    if sum((mermaid, max_agents is not None, task is not None)) > 1:
        raise click.UsageError("Give only one of --mermaid, --max-agents and --prompt.")
    if as_json and mermaid:
        raise click.UsageError("Give --mermaid or --json, not both.")
    loaded = load_plan(file)
    warn(loaded.warnings)
    if task is not None:
        _show_prompt(loaded, task, as_json)
    elif as_json:
        say_json(forecast(loaded, max_agents or _max_agents(loaded)))
    else:
        say(draw_mermaid(loaded) if mermaid else draw_plan(loaded, max_agents or _max_agents(loaded)))


@plan.command()
def schema() -> None:
    """Print the JSON Schema of a plan, for editors."""
    from bernstein.config.reader.schema import json_schema
    from bernstein.plan.steps import PLAN

    say_json(json_schema("Bernstein plan", PLAN))


def _max_agents(loaded: Plan) -> int:
    from bernstein.config.load import load_config
    from bernstein.config.model import Settings

    try:
        return loaded.max_agents or load_config(project_root()).settings.max_agents
    except InputError:
        warn(["The settings have problems, so this goes by the defaults. `bernstein config` lists them."])
        return Settings().max_agents


def _show_prompt(loaded: Plan, task: str, as_json: bool) -> None:
    if task not in (known := [it.id for it in loaded.tasks]):
        raise InputError(f"The plan has no task {task!r}. {did_you_mean(task, known) or ''}".strip())
    prompt = in_repository(lambda orchestrator: orchestrator.prompt(loaded, task))
    if as_json:
        say_json(prompt)
        return
    say(prompt.text.removesuffix("\n"))
    counts = [*prompt.tokens.items(), ("in all", sum(prompt.tokens.values()))]
    rows = [f"{count:>8,}  {one_line(section)[:68]}" for section, count in counts]
    say("\n".join(["\nEstimated tokens:", *rows]), error=True)

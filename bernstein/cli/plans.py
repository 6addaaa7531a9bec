"""`plan validate`, `plan show` and `plan schema`. They need no repository, and do not import the api."""

import click

from bernstein.cli.here import project_root
from bernstein.cli.text import counted, say, say_json, warn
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
        from bernstein.cli.drawing import draw_plan

        say(draw_plan(loaded, _max_agents(loaded)))
        say(f"\n{file} is valid: {counted(len(loaded.tasks), 'task')}.", colour="green")


@plan.command()
@click.argument("file", type=click.Path())
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@click.option(
    "--max-agents", type=click.IntRange(1, 1000), metavar="N", help="Forecast for this many agents."
)
def show(file: str, mermaid: bool, max_agents: int | None) -> None:
    """Draw FILE's graph, with its critical path and expected speed-up."""
    from bernstein.cli.drawing import draw_mermaid, draw_plan

    loaded = load_plan(file)
    warn(loaded.warnings)
    say(draw_mermaid(loaded) if mermaid else draw_plan(loaded, max_agents or _max_agents(loaded)))


@plan.command()
def schema() -> None:
    """Print the JSON Schema of a plan, for editors."""
    from bernstein.plan.schema import plan_schema

    say_json(plan_schema())


def _max_agents(loaded: Plan) -> int:
    from bernstein.config.load import load_config
    from bernstein.config.model import Settings

    try:
        return loaded.max_agents or load_config(project_root()).settings.max_agents
    except InputError:
        warn(["The settings have problems, so this goes by the defaults. `bernstein config` lists them."])
        return Settings().max_agents

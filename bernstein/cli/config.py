"""`config`."""

import os
from difflib import get_close_matches

import click
import orjson

from bernstein.api.settings import DEFAULT, Setting, settings_of
from bernstein.cli.common import json_option
from bernstein.cli.here import project_root
from bernstein.cli.text import columns, say, say_json, warn
from bernstein.config.load import Config, load_config, settings_reader
from bernstein.config.merge import effective
from bernstein.config.model import Overrides, Settings, top_level_fields
from bernstein.errors import InputError
from bernstein.plan.load import load_plan
from bernstein.plan.model import Plan


@click.command()
@click.argument("key", required=False)
@click.option("--plan", type=click.Path(), metavar="FILE", help="As they would be for a run of this plan.")
@click.option("--changed", is_flag=True, help="Leave out the defaults.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of bernstein.yaml, for editors.")
@json_option
def config(key: str | None, plan: str | None, changed: bool, schema: bool, as_json: bool) -> None:
    """Show the settings in effect and where each comes from, or only those under KEY.

    What could be a secret is hidden. Exit 2 if the settings have a problem.
    """
    if schema:
        from bernstein.config.reader.schema import json_schema

        if key or plan or changed:
            raise click.UsageError(
                "--schema describes every setting, so it takes no KEY, --plan or --changed."
            )
        say_json(json_schema("Bernstein settings", settings_reader()))
        return
    loaded = load_config(project_root())
    loaded = _with_plan(loaded, plan) if plan else loaded
    warn(loaded.warnings)
    settings = _under(key, settings_of(loaded, os.environ))
    settings = [it for it in settings if not changed or it.source != DEFAULT]
    if as_json:
        values = {it.key: {"value": it.value, "source": it.source} for it in settings}
        say_json({"version": 1, "file": loaded.path and str(loaded.path), "settings": values})
        return
    if not key:
        say(
            f"Read from {loaded.path}.\n"
            if loaded.path
            else "There is no bernstein.yaml. `bernstein init` writes one.\n"
        )
    rows = [[it.key, it.source, _shown(it.value)] for it in settings]
    for setting, line in zip(settings, columns(rows, indent=""), strict=True):
        say(line, colour=None if setting.source == DEFAULT else "cyan")


def _with_plan(loaded: Config, file: str) -> Config:
    plan = load_plan(file)
    own = {name: getattr(plan, name) for name in Plan.model_fields if name in Settings.model_fields}
    return effective(loaded, own, Overrides(), plan_source=file)


def _under(key: str | None, settings: list[Setting]) -> list[Setting]:
    if key is None:
        return settings
    if found := [it for it in settings if f"{it.key}.".startswith(f"{key}.")]:
        return found
    known = [*top_level_fields(), *(it.key for it in settings)]
    near = [name for name in known if name.endswith(f".{key}")] or get_close_matches(key, known, 1)
    hint = f"Did you mean `{near[0]}`?" if near else "`bernstein config` lists them."
    raise InputError(f"There is no setting {key!r}. {hint}")


def _shown(value: object) -> str:
    if value is None:
        return "unset"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else orjson.dumps(value).decode()

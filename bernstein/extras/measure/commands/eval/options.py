"""The options that choose a suite and its settings."""

import os
from pathlib import Path
from typing import Any

import anyio
import click

from bernstein.cli.common import json_option, project_root
from bernstein.cli.text import warn
from bernstein.config.load import Config, load_config, read_config
from bernstein.config.merge import effective
from bernstein.config.model import Overrides, Settings
from bernstein.errors import InputError
from bernstein.extras.measure.evaluation import repositories, swebench
from bernstein.extras.measure.evaluation.cases import Suite
from bernstein.extras.measure.evaluation.results import Results
from bernstein.extras.measure.evaluation.suites import load_suite, narrowed
from bernstein.testing import throwaway

INPUT_FILE = click.Path(dir_okay=False, path_type=Path)


def suite_options(command: Any) -> Any:
    for option in (
        json_option,
        click.option("--test-command", metavar="COMMAND", help="For SWE-bench instances: grade them here."),
        click.option(
            "--clones",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="For SWE-bench instances: the folder with their repositories.",
        ),
        click.option("--sandbox", metavar="NAME", help="Where agents, gates and hidden tests run."),
        click.option("--config", type=INPUT_FILE, help="The settings. By default, this repository's."),
        click.option("--case", "cases", metavar="ID", multiple=True, help="Only this case. It may hold `*`."),
        click.argument("suite"),
    ):
        command = option(command)
    return command


def chosen_suite(given: dict[str, Any]) -> Suite:
    if swebench.holds_instances(given["suite"]):
        suite = swebench.load_instances(given["suite"], given["clones"], given["test_command"])
    else:
        suite = load_suite(given["suite"])
        if given["clones"] or given["test_command"]:
            raise InputError(
                "--clones and --test-command are for SWE-bench instances. A suite gives its own."
            )
    warn(suite.warnings)
    return anyio.run(repositories.with_full_commits, narrowed(suite, given["cases"]), os.environ)


def chosen_settings(given: dict[str, Any], recording: Results | None = None) -> Settings:
    if path := given["config"]:
        config = read_config(path, str(path))
    else:
        config = Config(recording.heading.recorded_settings()) if recording else load_config(project_root())
    warn(config.warnings)
    flags = Overrides(**{name: given.get(name) for name in ("cli", "model", "routing", "sandbox")})
    settings = throwaway.quiet(effective(config, {}, flags).settings)
    if (lessons := given.get("lessons")) is not None:
        knowledge = settings.knowledge.model_copy(update={"lessons": lessons})
        settings = settings.model_copy(update={"knowledge": knowledge})
    return settings

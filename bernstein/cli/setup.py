"""`init`, `doctor`, `config`, `agents`, `connect` and `cleanup`. Those that need a repository load the API late."""

import os
import shutil
import sys
import textwrap
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import click
import orjson

from bernstein.api.agents import AgentListing, finder, key_variables, list_agents, user_keychain
from bernstein.api.settings import DEFAULT, Setting, settings_of
from bernstein.cli.common import in_repository, json_option, project_root
from bernstein.cli.text import columns, counted, say, say_json, warn
from bernstein.config.load import LOCATIONS, Config, load_config, settings_reader
from bernstein.config.merge import effective
from bernstein.config.model import Overrides, Settings, top_level_fields
from bernstein.errors import InputError
from bernstein.plan.load import load_plan, suggest_plans
from bernstein.plan.model import Plan

if TYPE_CHECKING:
    from bernstein.api.doctor import DoctorFinding
    from bernstein.api.init import DetectedSetup


@click.command()
@click.option("--print", "only_print", is_flag=True, help="Print the settings, and write nothing.")
def init(only_print: bool) -> None:
    """Detect languages, gates and agents, and write a short bernstein.yaml. Runs work without one, too.

    Settings that exist are never replaced. JSON Schemas for editors are written to .sdd/schemas/ each time.
    """
    from bernstein.api.init import probe, write_schemas

    detected = anyio.run(probe, Path.cwd(), dict(os.environ))
    if only_print:
        say(detected.text.rstrip())
        warn(detected.warnings)
        return
    write_schemas(detected.root)
    if existing := next((name for name in LOCATIONS if os.path.lexists(detected.root / name)), None):
        say(f"{detected.root / existing} exists, and was left as it is.")
        say("`bernstein config` shows its settings, and `bernstein init --print` what a new one would hold.")
    else:
        with open(path := detected.root / LOCATIONS[0], "x", encoding="utf-8") as file:
            file.write(detected.text)
        say(f"Wrote {path}.", colour="green")
        _describe(detected)


def _describe(detected: "DetectedSetup") -> None:
    gates = [f"{gate.name}: {gate.command}" for gate in detected.gates] or ["none found"]
    rows = [
        ["Languages", ", ".join(detected.languages) or "none recognised"],
        ["Agents", ", ".join(detected.agents) or "none installed"],
        *(["" if at else "Gates", gate] for at, gate in enumerate(gates)),
    ]
    say("\n".join(columns(rows)))
    warn(detected.warnings)
    first = (
        'bernstein -g "GOAL"  # plan a goal and run it'
        if detected.agents
        else "bernstein agents --all  # how to install one"
    )
    say(
        f"\nNext:\n  bernstein doctor  # check that a run could start\n  {first}{suggest_plans(detected.root)}"
    )


_COLOURS = {"ok": None, "warning": "yellow", "error": "red"}
_MARGIN = " " * 19


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check git, settings, agents, logins, gates and disk, and give a fix for each finding.

    It changes nothing, runs no gate and asks no provider. Exit 1 if a run could not start.
    """
    from bernstein.api.doctor import examine

    findings = anyio.run(examine, Path.cwd(), dict(os.environ))
    errors, warnings = (sum(it.level == level for it in findings) for level in ("error", "warning"))
    if as_json:
        say_json({"version": 1, "ok": not errors, "findings": findings})
    else:
        for finding in findings:
            _show_finding(finding)
        verdict = f"A run cannot start: {counted(errors, 'error')}" if errors else "A run can start"
        aside = f", with {counted(warnings, 'warning')}" if warnings else ""
        say(f"\n{verdict}{aside}.", colour="red" if errors else "green")
    sys.exit(1 if errors else 0)


def _show_finding(finding: "DoctorFinding") -> None:
    say(_wrapped(f"{finding.level:9}{finding.check:10}", finding.message), colour=_COLOURS[finding.level])
    if finding.fix:
        say(_wrapped(f"{'fix':>17}: ", finding.fix))


def _wrapped(label: str, text: str) -> str:
    width = max(shutil.get_terminal_size().columns - len(_MARGIN), 30) if sys.stdout.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return label + f"\n{_MARGIN}".join(part for line in text.splitlines() for part in wrapper.wrap(line))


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


LONGEST_KEY = 16_384
_VERIFIED = """\
live: a test drives the real program. help: its flags were checked against its
--help. docs: written from its documentation, and never run."""


@click.command()
@click.option("--all", "everything", is_flag=True, help="Say how to install each of the others.")
@json_option
def agents(everything: bool, as_json: bool) -> None:
    """List the coding agents that Bernstein can drive, and which of them are installed."""
    root = project_root()
    settings = load_config(root).settings
    listed = list_agents(settings, finder(root, os.environ))
    if as_json:
        say_json(listed)
        return
    rows = [[it.name, it.verified, _where(it)] for it in listed if it.installed]
    say("\n".join(["Installed:", *columns(rows), "\nNot installed:"]))
    missing = [it for it in listed if not it.installed]
    if everything:
        say("\n".join(columns([[it.name, it.verified, it.install] for it in missing])))
    else:
        for level in ("live", "help", "docs"):
            if names := ", ".join(it.name for it in missing if it.verified == level):
                say(textwrap.TextWrapper(79, f"  {level}  ", " " * 8, break_on_hyphens=False).fill(names))
    say(f"\n{_VERIFIED}" + ("" if everything else "\n`bernstein agents --all` says how to install each."))


def _where(agent: AgentListing) -> str:
    if agent.program == sys.executable:
        return "bundled; it needs a `model`"
    return "your generic.command" if agent.provider == "generic" else f"runs `{agent.program}`"


@click.command(context_settings={"allow_extra_args": True})
@click.argument("provider", required=False)
@click.option("--remove", is_flag=True, help="Delete the stored key.")
@click.pass_context
def connect(context: click.Context, provider: str | None, remove: bool) -> None:
    """Store PROVIDER's API key in the system keychain, for runs whose environment lacks it.

    PROVIDER is anthropic, openai, google, openrouter, deepseek, mistral, groq or xai, an agent's name, or a
    variable such as MY_API_KEY. The key comes from a hidden prompt, or from standard input. Without
    PROVIDER, it lists what is stored.
    """
    if context.args:
        raise InputError(
            "A key is never taken as an argument, where other users and your shell's history can see it. "
            "Run `bernstein connect PROVIDER`, which asks for it."
        )
    keychain = user_keychain(os.environ)
    if provider is None:
        if remove:
            raise InputError("Name the key to remove: `bernstein connect PROVIDER --remove`.")
        stored = ", ".join(keychain.variables())
        say(
            f"Stored: {stored}."
            if stored
            else "No key is stored. Store one with `bernstein connect anthropic`."
        )
        return
    variables = key_variables(provider)
    names = " and ".join(variables)
    if remove:
        say(f"Removed {names} from the keychain." if keychain.remove(variables) else f"No {names} is stored.")
        return
    keychain.check()
    keychain.store(variables, _read_key(variables[0]))
    say(f"Stored {names} in the keychain. It was not tried against the provider.")
    warn(
        f"{name} is set in this shell, and wins over the stored key."
        for name in variables
        if os.environ.get(name)
    )


def _read_key(variable: str) -> str:
    if sys.stdin.isatty():
        try:
            key = str(click.prompt(variable, hide_input=True, err=True))
        except click.Abort:
            raise KeyboardInterrupt from None
    else:
        key = sys.stdin.buffer.read(LONGEST_KEY + 1).decode("utf-8-sig", "replace")
    if len(key) > LONGEST_KEY:
        raise InputError(
            f"That is longer than {LONGEST_KEY:,} characters, so it is not a key. Nothing was stored."
        )
    if not (key := key.strip()):
        raise InputError("No key was given, so nothing was stored. Type it at the prompt, or pipe it in.")
    if not (key.isascii() and key.isprintable()) or " " in key or key.startswith((f"{variable}=", '"', "'")):
        raise InputError("Give the key alone: one word of ASCII, with no name or quotes. Nothing was stored.")
    return key


@click.command()
@click.option(
    "--drop-unlanded", is_flag=True, help="Also delete all work that has not landed. This is final."
)
@json_option
def cleanup(drop_unlanded: bool, as_json: bool) -> None:
    """Remove spare workspaces and the transcripts of earlier runs. The audit log and unlanded work stay."""
    done = in_repository(lambda orchestrator: orchestrator.cleanup(drop_unlanded=drop_unlanded))
    warn(done.warnings)
    if as_json:
        say_json(done)
        return
    what = (
        f"{counted(done.worktrees, 'workspace')} and the transcripts of {counted(done.runs, 'earlier run')}"
    )
    if done.worktrees or done.runs or done.freed_bytes:
        say(f"Removed {what}, freeing {done.freed_bytes / 1e6:.1f} MB.")
    else:
        say("There was no spare workspace or old transcript to remove.")
    for heading, names in (
        ("Destroyed, since no job was using these sandboxes", done.sandboxes),
        ("Dropped", done.dropped),
        ("Kept, since it has not landed (--drop-unlanded deletes it)", done.kept),
        ("Kept for you to work in (delete one yourself if you no longer want it)", done.yours),
    ):
        if names:
            say("\n".join([f"{heading}:", *(f"  {name}" for name in names)]))

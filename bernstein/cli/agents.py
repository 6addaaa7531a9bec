"""`agents` and `connect`."""

import os
import sys
import textwrap

import click

from bernstein.api.environment import AgentListing, finder, list_agents
from bernstein.api.providers import key_variables
from bernstein.cli.common import json_option
from bernstein.cli.here import project_root
from bernstein.cli.text import columns, say, say_json, warn
from bernstein.config.load import load_config
from bernstein.errors import InputError
from bernstein.runtime.keychain import ATTENDED_SECONDS, Keychain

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
    keychain = Keychain(os.environ, ATTENDED_SECONDS)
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

"""Reads a pre-commit configuration."""

import re
import shlex
from typing import Any

CONFIG = ".pre-commit-config.yaml"
GATE = "lint:pre-commit"
FETCH_HOOKS = "Try again where it can reach them"


def commit_hooks(text: str) -> list[dict[str, Any]]:
    """The hooks that run before a commit, each with its `repo` and the file's own `files` and `exclude`."""
    import yaml  # Slow to import, and most repositories do not need it.

    try:
        document = yaml.safe_load(text)
        shared = {f"all_{key}": document[key] for key in ("files", "exclude") if document.get(key)}
        return [
            {**hook, **shared, "id": str(hook["id"]), "repo": str(repo["repo"])}
            for repo in document["repos"]
            for hook in repo["hooks"]
            if {"commit", "pre-commit"}
            & {*(hook.get("stages") or document.get("default_stages") or ["commit"])}
        ]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError, RecursionError):
        return []


def fetch_command(text: str, gate_command: str) -> str | None:
    """Clones the hooks' repositories unless it has them, and runs no hook. None if there are none to clone."""
    hooks = commit_hooks(text)
    program = re.search(r"(\S+) run --all-files --show-diff-on-failure$", gate_command)
    if not program or all(hook["repo"] in ("local", "meta", "builtin") for hook in hooks):
        return None
    return f"SKIP={shlex.quote(','.join(hook['id'] for hook in hooks))} {program[1]} run --all-files"


def why_not_fetched(output: str) -> str:
    found = re.search(
        r"fatal: unable to access '[^']*': (.*)|(ssh: (?:Could not resolve|connect to) .*)", output
    )
    return (found[1] or found[2]).strip()[:200] if found else ""


def is_plain_hook(hook: dict[str, Any]) -> bool:
    """Whether it does what its tool does when run directly on the whole project."""
    usual = ("--fix", "--exit-non-zero-on-fix", "--show-fixes", "--check", "--diff", "--write", "--quiet")
    arguments = hook.get("args") or []
    has_usual_arguments = isinstance(arguments, list) and all(it in usual for it in arguments)
    return has_usual_arguments and not {"files", "exclude", "all_files", "all_exclude"} & {*hook}

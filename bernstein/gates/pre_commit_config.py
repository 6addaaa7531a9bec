"""Reads a pre-commit configuration."""

from typing import Any

CONFIG = ".pre-commit-config.yaml"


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


def is_plain_hook(hook: dict[str, Any]) -> bool:
    """Whether it does what its tool does when run directly on the whole project."""
    usual = ("--fix", "--exit-non-zero-on-fix", "--show-fixes", "--check", "--diff", "--write", "--quiet")
    arguments = hook.get("args") or []
    has_usual_arguments = isinstance(arguments, list) and all(it in usual for it in arguments)
    return has_usual_arguments and not {"files", "exclude", "all_files", "all_exclude"} & {*hook}

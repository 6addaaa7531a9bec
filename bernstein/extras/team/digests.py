"""A digest for each thing that makes the team what it is, under a name that a person would know."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from bernstein.config.model import AgentChoice, Settings
from bernstein.core.values import fingerprint
from bernstein.extras.instructions import files
from bernstein.extras.instructions.own_files import in_checkout
from bernstein.runtime.project import Project
from bernstein.runtime.prompts import goals
from bernstein.runtime.session import prompt, review

INSTRUCTIONS = (files.AGENTS_MD, "AGENTS.override.md", "CLAUDE.md", "GEMINI.md")
FILE = "file "
_NOT_PINNED = {".git", ".sdd", "__pycache__", ".DS_Store"}


def choices(settings: Settings) -> dict[str, list[AgentChoice]]:
    """Every agent that the settings name."""
    return {
        "model": [AgentChoice(cli=settings.cli, model=settings.model, effort=settings.effort)],
        **{f"role {name}": [role] for name, role in settings.roles.items()},
        "planner": [settings.planner],
        "reviewers": list(settings.review.reviewers),
        "fallback": list(settings.fallback),
        "routing.candidates": list(settings.routing.candidates),
        "summarizer": list(filter(None, [settings.knowledge.summarizer])),
    }


async def digests(project: Project, settings: Settings, commit: str | None) -> dict[str, str]:
    """`settings` are a run's, with its plan's and its flags' models. Without a commit, files are the checkout's."""
    # What a plan adds to the constraints and context files is part of its work, and not of the team.
    own, root = project.config().settings, project.repository.root
    parts: dict[str, object] = {
        name: list(filter(None, (it.model_dump(mode="json", exclude_defaults=True) for it in agents)))
        for name, agents in choices(settings).items()
    }
    parts |= {
        "team": own.team,
        "constraints": own.constraints,
        "generic": own.generic and own.generic.command,
    }
    parts |= {f"MCP server {name}": [it.command, it.args, it.url] for name, it in own.mcp_servers.items()}
    parts["built-in prompts"] = sorted(
        text
        for module in (goals, prompt, review)
        for name, text in vars(module).items()
        if name.isupper() and isinstance(text, str)
    )
    if own.agent_plugins:
        from bernstein.extras.agent_plugins.loading import load_plugins

        parts |= {f"plugin {it.name}": dict(_contents(it.folder)) for it in load_plugins(root, own)}
    for skill in project.skills(own.model_copy(update={"agent_plugins": ()})).values():
        parts[f"skill {skill.name}"] = dict(_contents(skill.folder)) if skill.folder else skill.body
    if commit:
        paths = [
            it for it in await project.repository.paths(commit) if posixpath.basename(it) in INSTRUCTIONS
        ]
    else:
        paths = await in_checkout(project, *INSTRUCTIONS)
    for path in dict.fromkeys((files.AGENTS_MD, *paths, *own.context_files)):
        parts[FILE + path] = (
            await files.text_of(project.repository, commit, path) if commit else _written(root, path)
        )
    return {name: f"sha256:{fingerprint(part)}" for name, part in sorted(parts.items()) if part}


def _written(root: Path, path: str) -> str | None:
    file = Path(os.path.realpath(root / path))
    return files.decoded(file.read_bytes()) if file.is_relative_to(root) and file.is_file() else None


def _contents(folder: Path) -> Iterator[tuple[str, str]]:
    for place, folders, names in os.walk(folder):
        folders[:] = set(folders) - _NOT_PINNED
        for file in (Path(place, name) for name in set(names) - _NOT_PINNED):
            if file.is_file():
                text = file.read_bytes().replace(b"\r\n", b"\n").decode("latin-1")
                yield ascii(file.relative_to(folder).as_posix()), fingerprint(text)

"""A first `bernstein.yaml`, from what the repository and the machine have."""

import json
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from bernstein.adapters.registry import Registry
from bernstein.config.load import settings_reader
from bernstein.config.model import GateSpec, Settings
from bernstein.config.reader.schema import json_schema
from bernstein.errors import BernsteinError
from bernstein.git.repository import Repository
from bernstein.journal import layout
from bernstein.journal.disk import Folder
from bernstein.plan.steps import PLAN
from bernstein.runtime.preflight.gates import StoredTree, gates_at
from bernstein.runtime.project import Project

_SUFFIXES = {
    "Python": "py", "TypeScript": "ts tsx", "JavaScript": "js jsx mjs cjs", "Go": "go", "Rust": "rs",
    "Java": "java", "Kotlin": "kt", "C": "c", "C++": "cc cpp cxx", "C#": "cs", "Ruby": "rb", "PHP": "php",
    "Swift": "swift", "Scala": "scala", "Elixir": "ex exs", "Dart": "dart", "Shell": "sh",
}  # fmt: skip
_LANGUAGES = {f".{suffix}": name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

_TEMPLATE = """\
# yaml-language-server: $schema={schemas}/settings.json
# Bernstein's settings. Every key is optional, and `bernstein config` lists them all.

# The agent. Installed here: {agents}.
cli: {cli}
max_agents: {defaults.max_agents}     # at once
max_retries: {defaults.max_retries}    # attempts after the first
# budget: "$20"   # nothing new starts once a run has spent this

# A change lands only if these pass on the very commit that would land.
{gates}
"""
_FOUND = "# Each run detects them again. Today they are:"
_EXAMPLE = """\
# To name a command of your own:
# quality_gates:
#   test_command: make test"""
_NO_GATES = f"# None that can run was found.\n{_EXAMPLE}"


@dataclass(frozen=True)
class DetectedSetup:
    root: Path
    languages: list[str]
    agents: list[str]
    """Those that `cli: auto` could pick, best first."""
    gates: tuple[GateSpec, ...]
    warnings: list[str]

    @property
    def text(self) -> str:
        return _TEMPLATE.format(
            agents=", ".join(self.agents) or "none yet",
            cli=_scalar(self.agents[0] if self.agents else "auto"),
            defaults=Settings(),
            schemas=f"{layout.FOLDER}/{layout.SCHEMAS}",
            gates="\n".join([_FOUND, *map(_gate_line, self.gates), _EXAMPLE]) if self.gates else _NO_GATES,
        )


async def probe(path: Path, environment: Mapping[str, str]) -> DetectedSetup:
    """Looks at the last commit, as a run does."""
    repository = await Repository.discover(path, environment)
    try:
        settings, head = Settings(), await repository.resolve("HEAD")
        project = Project(repository, environment)
        try:
            gates, warnings = await gates_at(project, settings, project.workspaces(settings), head)
        except BernsteinError as error:
            gates, warnings = (), [f"No run can start yet. {error}"]
        languages = _languages(await StoredTree(repository, head).paths())
    finally:
        repository.close()
    if head is None:
        warnings.insert(
            0, "Nothing is committed yet, and agents and gates see only what is. Commit your files."
        )
    return DetectedSetup(
        repository.root, languages, list(Registry(settings).first_installed(project.which)), gates, warnings
    )


def editor_schemas() -> dict[str, str]:
    """The JSON Schemas, by file name. They are made here, so they know the installed extensions' settings."""
    schemas = {
        "settings.json": json_schema("Bernstein settings", settings_reader()),
        "plan.json": json_schema("Bernstein plan", PLAN),
    }
    return {name: json.dumps(it, indent=1) + "\n" for name, it in schemas.items()}


def write_schemas(root: Path) -> None:
    """Within the repository, so that bernstein.yaml names them by the same path on every machine."""
    disk = Folder(root / layout.FOLDER)
    disk.create()
    for name, text in editor_schemas().items():
        disk.write(f"{layout.SCHEMAS}/{name}", text.encode())


def _languages(paths: Sequence[str]) -> list[str]:
    counts = Counter(filter(None, (_LANGUAGES.get(posixpath.splitext(path)[1]) for path in paths)))
    return [name for name, _ in counts.most_common(5)]


def _gate_line(gate: GateSpec) -> str:
    """Only a comment: a command that is written down would not follow the project as it changes."""
    return f"#   {gate.name}: {_scalar(gate.command)}"


def _scalar(text: str | None) -> str:
    """As YAML, on one line."""
    style = None if (text or "").isprintable() else '"'
    dumped = yaml.safe_dump(text, default_style=style, allow_unicode=not style, width=1 << 30)
    return dumped.removesuffix("...\n").strip()

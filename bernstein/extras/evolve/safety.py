"""What a draft may change, and how risky that is. All the rest is locked."""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import bernstein
from bernstein.config.load import LOCATIONS, load_config
from bernstein.config.model import Settings
from bernstein.core.paths import matches, matches_any
from bernstein.core.values import fingerprint
from bernstein.core.verdicts import Diff
from bernstein.extras.evolve.rounds import Risk
from bernstein.extras.knowledge.skills import PROJECT, load_skills
from bernstein.extras.measure.throwaway import scratch
from bernstein.git.repository import Repository

SETTINGS_FILES = LOCATIONS[:2]
SKILLS = f"{PROJECT}/*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
# Only what a trial can measure and no safeguard rests on, so a setting that is added later starts out locked.
OPEN_SETTINGS = (
    *("constraints", "model", "effort", "max_retries", "routing.mode"),
    *("routing.candidates.*.model", "routing.candidates.*.effort"),
    *("roles.*.model", "roles.*.effort", "roles.*.response_style"),
    *("timeouts.small", "timeouts.medium", "timeouts.large", "timeouts.hardest", "timeouts.idle"),
    *("knowledge.lessons", "knowledge.lesson_tokens", "knowledge.fact_tokens", "knowledge.carry_tokens"),
)
OPEN_CODE = (
    *("bernstein/runtime/prompts", "bernstein/runtime/session/prompt.py"),
    *("bernstein/runtime/session/earlier_attempts.py", "bernstein/extras/knowledge"),
    *("bernstein/core/routing.py", "bernstein/core/bandit"),
    *("tests/knowledge", "tests/core/test_routing.py", "tests/core/test_bandit.py"),
)
OWN_MARK = "bernstein/extras/evolve/safety.py"
"""A repository that has this file is Bernstein's own."""
_REVIEWER = "reviewer"


@dataclass(frozen=True)
class Configuration:
    """What a commit has of that which a trial is given."""

    settings: Settings
    skills: dict[str, tuple[str, str]]
    skill_files: dict[str, str]


def skills_in(root: Path) -> dict[str, tuple[str, str]]:
    return {name: (it.description, it.body) for name, it in load_skills(root).items()}


async def configuration_at(repository: Repository, commit: str) -> Configuration:
    """Raises InputError if a run could not read it."""
    paths = [it for it in await repository.paths(commit) if it in SETTINGS_FILES or matches(SKILLS, it)]
    files = {path: await repository.read(commit, path) or b"" for path in paths}
    with scratch("bernstein-evolve-") as folder:
        for path, data in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        skills = {
            path: data.decode(errors="replace") for path, data in files.items() if matches(SKILLS, path)
        }
        return Configuration(load_config(folder).settings, skills_in(folder), skills)


def _is_configuration(path: str) -> bool:
    """A pattern also matches what is inside a folder of that name, which could be anything."""
    return path in SETTINGS_FILES or (matches(SKILLS, path) and path.count("/") == SKILLS.count("/"))


def locked_files(diff: Diff, suites: Mapping[str, Path], root: Path, *, is_own: bool) -> list[str]:
    def is_open(path: str) -> bool:
        return _is_configuration(path) or (is_own and matches_any(OPEN_CODE, path))

    return [
        path
        for change in diff
        for path in dict.fromkeys(filter(None, (change.path, change.old_path)))
        if not is_open(path)
        or _REVIEWER in path.lower().split("/")
        or root / path in suites.values()
        or change.mode in ("120000", "160000")
    ]


def locked_settings(settings: Settings) -> dict[str, str]:
    """A hash of each, by its dotted key."""

    def leaves(value: object, key: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
        if isinstance(value, list) and key == ("routing", "candidates"):
            value = {str(place): it for place, it in enumerate(value)}
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from leaves(inner, (*key, name))
        else:
            yield key, value

    def is_open(key: tuple[str, ...]) -> bool:
        fitting = (parts for it in OPEN_SETTINGS if len(parts := it.split(".")) == len(key))
        return _REVIEWER not in key and any(all(map(fnmatchcase, key, parts)) for parts in fitting)

    found = leaves(settings.model_dump(mode="json", exclude_defaults=True), ())
    return {".".join(key): fingerprint(value) for key, value in found if not is_open(key)}


def locks(settings: Settings, suites: Mapping[str, Path]) -> dict[str, str]:
    """The hashes of what judges a draft, as it is on disk now."""
    code = hashlib.sha256()
    for folder, folders, files in os.walk(Path(bernstein.__file__).parent):
        folders.sort()
        for name in sorted(it for it in files if it.endswith(".py")):
            code.update(name.encode() + Path(folder, name).read_bytes())
    of_suites = {
        f"the suite {name}": hashlib.sha256(path.read_bytes()).hexdigest()
        for name, path in suites.items()
        if path.is_file()
    }
    return locked_settings(settings) | of_suites | {"Bernstein's code": code.hexdigest()}


def differing(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))


def risk_of(diff: Diff, roles: Collection[str]) -> Risk:
    """`roles` are those that the suite's cases have. No trial says anything of another's skill."""
    paths = {path for change in diff for path in (change.path, change.old_path) if path}
    skills = {path for path in paths if matches(SKILLS, path)}
    if paths - skills - {*SETTINGS_FILES}:
        return "high"
    return "low" if paths == skills and all(it.split("/")[2].lower() in roles for it in skills) else "medium"

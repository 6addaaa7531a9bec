"""Skill packs: a folder with a SKILL.md, whose front matter describes it and whose body is loaded on demand."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from bernstein.config.reader.problems import Problems
from bernstein.config.reader.text import read_text
from bernstein.errors import InputError, Problem
from bernstein.extension import Skill

BUNDLED = Path(__file__).with_name("packs")
PROJECT = ".bernstein/skills"
LARGEST = 200_000

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?(.*)", re.DOTALL | re.MULTILINE)


def find_skill(skills: Mapping[str, Skill], name: str) -> Skill:
    if skill := skills.get(name.strip().lower()):
        return skill
    raise InputError(f"There is no such skill. There are: {', '.join(skills)}.")


def answer(skills: Mapping[str, Skill], name: str | None, file: str | None = None) -> str:
    """A skill's body, or a file of its pack such as `scripts/run.sh`. Without a name, the list of skills."""
    if not name:
        return "\n".join(f"{it.name}: {it.description}" for it in skills.values())
    skill = find_skill(skills, name)
    if not file:
        return skill.body
    kind, _, wanted = file.partition("/")
    pack = skill.folder.resolve() if skill.folder and kind in ("references", "scripts") else None
    files = {
        str(it.relative_to(pack / kind)): it
        for it in (sorted((pack / kind).rglob("*")) if pack else ())
        if pack and it.is_file() and it.resolve().is_relative_to(pack)
    }
    if wanted not in files:
        raise InputError(f"{skill.name} has no such file in {kind}/. It has: {', '.join(files) or 'none'}.")
    if files[wanted].stat().st_size > LARGEST:
        raise InputError(f"{wanted} has more than {LARGEST:,} bytes. Split it.")
    return files[wanted].read_text(errors="replace")


def load_skills(root: Path | None) -> dict[str, Skill]:
    """The bundled packs, with the project's own in their place or beside them."""
    found = {
        file.parent.name: read_skill(file, str(file), False) for file in sorted(BUNDLED.glob("*/SKILL.md"))
    }
    problems: list[Problem] = []
    for file in sorted((root / PROJECT).glob("*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")) if root else ():
        try:
            skill = read_skill(file, f"{PROJECT}/{file.parent.name}/{file.name}", True)
            found[skill.name] = skill
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(problems)
    return found


def read_skill(file: Path, shown: str, from_project: bool) -> Skill:
    def refusal(cause: str, fix: str, line: int | None = 1) -> InputError:
        return InputError([Problem(cause, shown, line, fix)])

    text = read_text(file, Problems(shown))
    if len(text) > LARGEST:
        raise refusal(f"A skill may have at most {LARGEST:,} characters.", "Split it.", None)
    parts = _FRONT_MATTER.fullmatch(text)
    try:
        head = yaml.load(parts[1], getattr(yaml, "CBaseLoader", yaml.BaseLoader)) if parts else None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 2 if error.problem_mark else 1
        raise refusal(f"The front matter is not YAML: {error.problem}.", "Quote the text.", line) from None
    except (yaml.YAMLError, RecursionError):
        head = None
    description = head.get("description") if isinstance(head, dict) else None
    if not parts or not isinstance(description, str) or not description.strip():
        raise refusal("It has no description.", "Begin the file with `---`, `description: …` and `---`.")
    return Skill(
        file.parent.name.lower(),
        " ".join(description.split())[:400],
        parts[2].strip(),
        from_project,
        file.parent,
    )

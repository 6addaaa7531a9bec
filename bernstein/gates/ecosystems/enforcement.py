"""Whether the repository holds its own commits to a check, or only has settings for one."""

import re

from bernstein.gates import task_files
from bernstein.gates.ecosystems.project import DetectedGate, ProjectFolder
from bernstein.gates.ecosystems.targets import recipes_in
from bernstein.gates.ecosystems.tools import tools_in
from bernstein.gates.files import CI_FILES, HOOK_FILES
from bernstein.gates.pre_commit_config import CONFIG

_MOST_FILES_READ = 40
# Any of these may run a check without naming it.
_HIDES_COMMANDS = (
    r"\b(?:tox|nox|hatch|pdm|pixi|poe|inv|invoke|task|mise|nix|docker|bazel|npm|npx|pnpm|yarn|bun|deno|rake|composer"
    r"|mvnw?|gradlew?|xtask|\w*linter|trunk|reviewdog)\b|\.sh\b|\b(?:scripts?|ci|tools|bin|hack)/"
    r"|(?m:^|run:|[-;&|])\s*\./[\w.-]+\s|\bpython[\d.]* +\S+\.py\b|\$\(?MAKE"
    r"|uses:\W*(?:\./|\S+\.ya?ml)|(?m:^(?:include|import|extends|orbs):)|\btemplate:"
)
_CALL = r"\b(make|just)\b([^;&|\n]*)"
_NAMES_OF_KINDS = {"lint": r"lint|fmt|format\b(?!\()|style", "type_check": r"typing|type-?check|check-?types"}


async def enforced_commands(root: ProjectFolder) -> str | None:
    """All that its CI and its hooks run. None without a CI, or if that cannot be told."""
    paths = root.matching(f"{CI_FILES}|{HOOK_FILES}|{re.escape(CONFIG)}")
    if not root.matching(CI_FILES) or len(paths) > _MOST_FILES_READ:
        return None
    text = re.sub(r"(?m)(?:^|\s)#.*", "", "\n".join([await root.text(path) for path in paths]))
    if not re.search(r"test|check", text):
        return None  # This one only publishes, so the checks are run somewhere else.
    recipes = {runner: each async for runner, each in recipes_in(root)}
    for runner, rest in re.findall(_CALL, text):
        names = [word for word in re.findall(r"[^\s'\"]+", rest) if not re.match(r"-j|\w+=", word)]
        if not names or not recipes[runner].keys() >= set(names):
            return None
        used = {it for name in names for it in task_files.reachable(recipes[runner], name)}
        lines = "\n".join([*used, *(line for it in used for line in recipes[runner][it].lines)])
        if re.search(_CALL, lines):
            return None
        text += f"\n{lines}"
    return None if re.search(_HIDES_COMMANDS, text) else text


def is_left_out(gate: DetectedGate, enforced: str) -> bool:
    """Tests never are, nor is a target whose tools we do not know, since the CI may run those itself."""
    if gate.kind not in _NAMES_OF_KINDS or gate.check == "pre-commit":
        return False
    tools = gate.tools | gate.includes
    if not tools:
        return False
    programs = {*gate.needs, *(it.split()[0] for it in tools)} - {"make", "just"}
    names = "|".join(
        [
            _NAMES_OF_KINDS[gate.kind],
            *map(re.escape, programs),
            re.escape(gate.purpose.strip("`") or gate.command),
        ]
    )
    return not (tools & tools_in(enforced) or re.search(f"(?i){names}", enforced))

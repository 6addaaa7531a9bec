"""What the card for a held tool call says of its reach, and of the way back."""

from collections.abc import Sequence

from bernstein.core.approvals import listing
from bernstein.extras.permissions.actions import UNKNOWN, Action, Place, is_under
from bernstein.extras.permissions.programs import is_harmless
from bernstein.process.note import AgentPaths

_VERBS = {"shell": "runs", "write": "changes", "network": "reaches", "mcp": "calls", "tool": "uses"}


def blast_radius(actions: Sequence[Action], place: Place, paths: AgentPaths) -> str:
    acting = _acting(actions)
    clauses = [
        f"{verb} {listing(names)}"
        for kind, verb in _VERBS.items()
        if (names := list(dict.fromkeys(_name(it, place) for it in acting if it.kind == kind)))
    ]
    if any(it.kind == "shell" for it in acting):
        rights = "with all of the worker's rights" if paths.worker else "with all of your rights"
        clauses.append("inside its sandbox" if paths.sandboxed else rights)
    if clauses and paths.worker:
        clauses.append(f"on {paths.worker}")
    return "; ".join(clauses) or "it only reads"


def way_back(actions: Sequence[Action], place: Place) -> str:
    acting = _acting(actions)
    kinds = {it.kind for it in acting}
    if kinds & {"network", "mcp", "tool"}:
        return "none for what is sent or done elsewhere"
    if any(it.kind == "write" and (it.unclear or not is_under(it.target, place.worktree)) for it in acting):
        return "none for files outside the workspace"
    if "shell" in kinds:
        return "changes in the workspace land only through the gates; none for what a program does outside it"
    if kinds:
        return "the change stays in the workspace until it has passed the gates"
    return "none for what the model has been shown"


def _acting(actions: Sequence[Action]) -> list[Action]:
    looking = (it for it in actions if it.kind == "shell" and (it.part_of or is_harmless(it.words)))
    skipped = set(looking)
    return [it for it in actions if it.kind != "read" and it not in skipped]


def _name(action: Action, place: Place) -> str:
    if action.unclear:
        return {"shell": "unknown commands", "network": "unknown hosts"}.get(action.kind, "unknown files")
    if action.kind == "shell":
        return action.words[0].replace(UNKNOWN, "?")
    return place.shown(action.target) if action.kind == "write" else action.target

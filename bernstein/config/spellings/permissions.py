"""How permissions and approvals may be written."""

from bernstein.config.permissions import Approvals, Permissions, split_rule
from bernstein.config.reader.editing import split
from bernstein.config.reader.node import Node, snake_case
from bernstein.config.reader.report import Misread, Report, quote
from bernstein.config.reader.shapes import ListOf, Scalar
from bernstein.config.reader.unsupported import OFF

_MODES = {"bypass_permissions": "bypass", "accept_edits": "auto", "read_only": "plan", "reviewer": "plan"}
_MODES |= {"builder": "auto"}
_LISTS = ("allow", "ask", "deny")
ALIASES = dict.fromkeys(("sensitive_files", "sensitive_paths"), "sensitive")


def _rule(text: str) -> str:
    try:
        split_rule(text.strip())
    except ValueError as error:
        raise Misread(
            f"{quote(text)} is not a rule: {str(error).lower()}.",
            "Write it like `shell(git commit)`, `write(src/**)` or `network(example.com)`.",
        ) from None
    return text.strip()


def _path(text: str) -> str:
    try:
        return split_rule(f"read({text})")[1]
    except ValueError as error:
        raise Misread(
            f"{quote(text)} cannot be used: {error}.", "Write it like `.env` or `secrets/`."
        ) from None


RULES, PATHS = ListOf(Scalar(_rule)), ListOf(Scalar(_path), commas=True)


def permissions(node: Node, report: Report) -> Node:
    """A word alone is the mode."""
    taken, rest = split(node.holding({"mode": node}) if node.word else node, "mode", "profile", *_LISTS)
    rest = _only(rest, tuple(Permissions.model_fields), report)
    if mode := taken.pop("profile", None):
        if "mode" in taken:
            raise Misread("`profile` is another name for `mode`.", "Keep one.")
        taken["mode"] = mode
    if (mode := taken.get("mode")) and (name := _MODES.get(snake_case(mode.text()))):
        taken["mode"] = mode.holding(name)
    return node.holding(rest | {key: _listed(it) if key in _LISTS else it for key, it in taken.items()})


def _only(entries: dict[str, Node], known: tuple[str, ...], report: Report) -> dict[str, Node]:
    """An unknown key here may be a restriction, so a warning is not enough."""
    kept = {key: it for key, it in entries.items() if ALIASES.get(snake_case(key), snake_case(key)) in known}
    for key, entry in entries.items():
        if key not in kept and not entry.empty:
            report.error(
                entry.line, f"{quote(key)} cannot be honoured.", f"The keys here are {', '.join(known)}."
            )
    return kept


def _listed(node: Node) -> Node:
    """`shell: [ls, make]` is short for `shell(ls)` and `shell(make)`."""
    rules = []
    for item in node.items():
        if isinstance(item.value, dict):
            rules += [
                it.holding(f"{kind}({it.text()})") for kind, all_ in item.value.items() for it in all_.items()
            ]
        else:
            rules.append(item)
    return node.holding(rules)


def approvals(node: Node, report: Report) -> Node:
    """`review` makes every change wait."""
    if not node.word:
        return node.holding(_only(node.entries(), tuple(Approvals.model_fields), report))
    if node.word not in (*OFF, "auto", "review", "manual", "true", "yes", "on"):
        raise Misread(
            f"{quote(node.word)} cannot be honoured.", "Use `auto`, or `review` to approve each change."
        )
    return node.holding({} if node.word in (*OFF, "auto") else {"landings": node.holding("true")})

"""How permissions and approvals may be written."""

from bernstein.config.permissions import split_rule
from bernstein.documents.editing import split
from bernstein.documents.node import Node, snake_case
from bernstein.documents.report import Misread, Report, quote
from bernstein.documents.shapes import ListOf, Scalar
from bernstein.documents.unsupported import OFF

_MODES = {"bypass_permissions": "bypass", "accept_edits": "auto", "read_only": "plan", "reviewer": "plan"}
_MODES |= {"builder": "auto"}
_LISTS = ("allow", "ask", "deny")
_OTHER_KEYS = ("sensitive", "sensitive_files", "sensitive_paths", "earned", "private_data")
_WHAT_THERE_IS = "`permissions` takes mode, allow, ask, deny, sensitive, earned and private_data."


def _rule(text: str) -> str:
    try:
        split_rule(text.strip())
    except ValueError as error:
        raise Misread(
            f"{quote(text)} is not a rule: {str(error).lower()}.",
            "Write it like `shell(git commit)`, `write(src/**)` or `network(example.com)`.",
        ) from None
    return text.strip()


RULES = ListOf(Scalar(_rule))


def permissions(node: Node, report: Report) -> Node:
    """A word alone is the mode."""
    taken, rest = split(node.holding({"mode": node}) if node.word else node, "mode", "profile", *_LISTS)
    for key, entry in rest.items():
        if (
            snake_case(key) not in _OTHER_KEYS and not entry.empty
        ):  # It may be a restriction, so no mere warning.
            report.error(entry.line, f"{quote(key)} cannot be honoured.", _WHAT_THERE_IS)
    rest = {key: entry for key, entry in rest.items() if snake_case(key) in _OTHER_KEYS}
    if mode := taken.pop("profile", None):
        if "mode" in taken:
            raise Misread("`profile` is another name for `mode`.", "Keep one.")
        taken["mode"] = mode
    if (mode := taken.get("mode")) and (name := _MODES.get(snake_case(mode.text()))):
        taken["mode"] = mode.holding(name)
    return node.holding(rest | {key: _listed(it) if key in _LISTS else it for key, it in taken.items()})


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
        return node
    if node.word not in (*OFF, "auto", "review", "manual", "true", "yes", "on"):
        raise Misread(
            f"{quote(node.word)} cannot be honoured.", "Use `auto`, or `review` to approve each change."
        )
    return node.holding({} if node.word in (*OFF, "auto") else {"landings": node.holding("true")})

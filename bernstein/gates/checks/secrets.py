"""Keys, tokens and passwords that a change adds."""

import re

from bernstein.core.verdicts import FileChange
from bernstein.gates.checks.check import AddedText, Objection, removed_text
from bernstein.gates.contract import Candidate, Tree
from bernstein.gates.files import belongs_to_tests, is_lock_file
from bernstein.redaction import find_secrets

_MEDIA = r"(?i)\.(?:png|jpe?g|gif|webp|ico|pdf|woff2?|[ot]tf|mp[34]|wav|zip|gz|xz|zst|jar|whl|wasm)$"
_LARGEST_BINARY = 1_000_000
_ADVICE = "read it from the environment, or use an obvious placeholder"


def _identity(secret: str) -> str:
    """The same for a private key that was indented or quoted anew."""
    return "".join(re.findall(r"[\w+/]{16,}", secret)) if secret.startswith("-----") else secret


def _holds_examples(path: str) -> bool:
    """Where a random `token = ...` is far more likely made up than leaked."""
    return belongs_to_tests(path) or is_lock_file(path) or path.endswith((".md", ".mdx", ".rst"))


def _values(text: str) -> set[str]:
    return {_identity(text[secret.start : secret.end]) for secret in find_secrets(text)}


async def _binary_text(tree: Tree, path: str) -> str:
    content = await tree.read(path) or b""
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "latin-1", "replace")


async def _in_binary(candidate: Candidate, change: FileChange) -> list[Objection]:
    """Git calls UTF-16 text and databases binary, and shows no lines for them."""
    if change.status == "deleted" or change.size > _LARGEST_BINARY or re.search(_MEDIA, change.path):
        return []
    text = await _binary_text(candidate.tree, change.path)
    found = {_identity(text[s.start : s.end]): s.kind for s in find_secrets(text) if s.certain}
    old = _values(await _binary_text(candidate.base, change.old_path or change.path)) if found else set()
    return [Objection(change.path, f"{found[key]}; {_ADVICE}", key) for key in found if key not in old]


async def secrets(candidate: Candidate) -> list[Objection]:
    objections = []
    moved: set[str] | None = None
    for change in candidate.diff:
        if change.binary:
            objections += await _in_binary(candidate, change)
            continue
        added = AddedText(change)
        found = find_secrets(added.text)
        if found and _holds_examples(change.path):
            found = [secret for secret in found if secret.certain]
        for secret in found:
            moved = _values(removed_text(candidate.diff)) if moved is None else moved
            if (value := _identity(added.text[secret.start : secret.end])) not in moved:
                line = added.line_at(secret.start)
                objections.append(Objection(change.path, f"{secret.kind}; {_ADVICE}", value, line))
    return objections

"""Task ids: those that users write, and those made from a title."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

from bernstein.config.fields import CONTROL_CHARACTER
from bernstein.config.reader.problems import BadValue, quote
from bernstein.errors import InputError
from bernstein.redaction import Redactor, publishable

MAX_ID_LENGTH = 200
_SLUG_LENGTH = 48


def normal_name(text: str) -> str:
    """An accent typed as one character or as two names the same task."""
    return unicodedata.normalize("NFC", text.strip())


def parse_id(text: str) -> str:
    name = normal_name(text)
    if len(name) > MAX_ID_LENGTH:
        raise BadValue(f"{quote(name)} is too long for an id.", f"Use at most {MAX_ID_LENGTH} characters.")
    if not name or CONTROL_CHARACTER.search(name):
        raise BadValue(f"{quote(name)} cannot be an id.", "Use one line, without control characters.")
    return name


def check_ids(names: Iterable[str], redact: Redactor) -> None:
    """An id cannot be masked: commits, branches and receipts are found by it."""
    for name in names:
        if redact.is_spelled_in(name):
            raise InputError(
                f"The id that begins {quote(name[:4])} holds a secret, and ids are published in commits. "
                "Give the task an `id` of its own, or take the secret out of its title."
            )


def slug(title: str) -> str:
    """Depends on the title alone, so it survives changes to the rest of the plan."""
    title = publishable(title)
    letters = title.lower()
    if not letters.isascii():
        unaccented = re.sub("(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", title).lower())
        letters = normal_name(unaccented)
    words = "-".join(re.findall(r"[^\W_]+", letters))
    if words and len(words) <= _SLUG_LENGTH:
        return words
    return distinguish(words[:_SLUG_LENGTH].rsplit("-", 1)[0] or "task", normal_name(title))


def distinguish(name: str, *traits: str) -> str:
    return f"{name}-{hashlib.sha256(chr(0).join(traits).encode()).hexdigest()[:6]}"

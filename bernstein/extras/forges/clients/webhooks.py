"""Reading a forge's webhook: whether it is genuine, and which new comment it tells of."""

import base64
import contextlib
import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bernstein.extras.forges.settings import ForgeKind

OLDEST_SECONDS = 300


@dataclass(frozen=True)
class CommentEvent:
    repository: str
    number: int
    on_pull: bool
    comment: int
    text: str


def is_genuine(kind: ForgeKind, headers: Mapping[str, str], body: bytes, secret: str, now: float) -> bool:
    """Header names are in lower case."""

    def is_same(given: str, expected: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))

    if not secret:
        return False
    if kind != "gitlab":
        signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        return is_same(headers.get("x-hub-signature-256", ""), f"sha256={signature}")
    if not secret.startswith("whsec_"):
        return is_same(headers.get("x-gitlab-token", ""), secret)
    # A signing token, which follows the Standard Webhooks specification.
    with contextlib.suppress(ValueError, KeyError, OverflowError):
        sent = headers["webhook-timestamp"]
        signed = f"{headers['webhook-id']}.{sent}.".encode() + body
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        expected = "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        is_signed = any(is_same(given, expected) for given in headers["webhook-signature"].split())
        return bool(key) and is_signed and abs(now - int(sent)) <= OLDEST_SECONDS
    return False


def new_comment(kind: ForgeKind, payload: Any) -> CommentEvent | None:
    """Only the body is read, since the signature covers no header. Any other event gives None."""
    with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
        if kind == "gitlab":
            note, on_pull = payload["object_attributes"], "merge_request" in payload
            if payload["object_kind"] == "note" and note.get("action", "create") == "create":
                number = int(payload["merge_request" if on_pull else "issue"]["iid"])
                repository = str(payload["project"]["path_with_namespace"])
                return CommentEvent(repository, number, on_pull, int(note["id"]), str(note["note"]))
        elif payload["action"] == "created":
            issue, comment = payload["issue"], payload["comment"]
            repository, on_pull = str(payload["repository"]["full_name"]), bool(issue.get("pull_request"))
            return CommentEvent(
                repository, int(issue["number"]), on_pull, int(comment["id"]), str(comment["body"])
            )
    return None

"""Classifying an error that a CLI reported as an error. Ordinary output never comes here."""

import re

from bernstein.adapters.contract import Trouble
from bernstein.adapters.parsing.tail import MESSAGE_LIMIT, Tail
from bernstein.core.trouble import TroubleKind

_REASON_LIMIT = 250
_STATUS_IN_TEXT = re.compile(
    r"(?:^|\b(?:status(?:[ _]?code)?|code|http|error)\W{0,4})([45]\d\d)\b", re.IGNORECASE
)
_WAIT_IN_TEXT = re.compile(
    r"(?:try again|retry) (?:in|after) (\d{1,6}(?:\.\d+)?) ?s(?:econds?)?\b", re.IGNORECASE
)
_KIND_OF_STATUS = {
    401: TroubleKind.LOGIN,
    402: TroubleKind.LIMIT,
    403: TroubleKind.LOGIN,
    404: TroubleKind.UNKNOWN_MODEL,
    408: TroubleKind.OVERLOAD,
    413: TroubleKind.CONTEXT_FULL,
    429: TroubleKind.LIMIT,
}
# Providers answer these with a plain 400, or the CLI drops the status, so only the wording tells.
_KIND_OF_WORDING = {
    TroubleKind.CONTEXT_FULL: (
        r"prompt is too long|context[ _]?(length|window|size)|maximum number of tokens|input is too long"
    ),
    TroubleKind.LIMIT: (
        r"rate[ _-]?limit|usage limit|hit your .{0,20}limit|(?<!disk )quota|too many requests|resource[ _]exhausted"
        r"|credit balance|insufficient credits"
    ),
    TroubleKind.LOGIN: (
        r"api[ _-]?key|unauthori[sz]ed|unauthenticated|authenticat|not logged in|\b(log|sign) ?in\b"
        r"|auth (method|type)"
    ),
    TroubleKind.UNKNOWN_MODEL: (
        r"model.{0,80}(not[ _]?found|does not exist|not (supported|available))|(unknown|invalid) model"
        r"|NotFoundError"
    ),
    TroubleKind.OVERLOAD: (
        r"overloaded|high demand|internal ?server|service ?unavailable|connection ?(error|refused|reset|fail)"
        r"|(cannot|unable to) connect|econn|fetch failed|error sending request|stream disconnected|timed out"
    ),
}


def classify(message: str, status: int = 0) -> TroubleKind:
    """By the HTTP status where there is one, and otherwise by the wording."""
    if not status and (found := _STATUS_IN_TEXT.search(message)):
        status = int(found[1])
    if status in _KIND_OF_STATUS:
        return _KIND_OF_STATUS[status]
    worded = (kind for kind, words in _KIND_OF_WORDING.items() if re.search(words, message, re.IGNORECASE))
    kind = next(worded, TroubleKind.OTHER)
    # Local servers and proxies answer a long prompt with a 500, which no wait would cure.
    return TroubleKind.OVERLOAD if status >= 500 and kind is not TroubleKind.CONTEXT_FULL else kind


def reported(message: str, status: int = 0) -> Trouble:
    message = message.strip()[:MESSAGE_LIMIT] or "The agent reported an error and gave no reason."
    wait = _WAIT_IN_TEXT.search(message)
    return Trouble(classify(message, status), message, retry_after=float(wait[1]) if wait else None)


def denied(tools: list[str], fix: str) -> Trouble:
    names = ", ".join(sorted(set(tools)))[:200]
    return Trouble(TroubleKind.PERMISSION_DENIED, f"The agent was not allowed to use {names}. {fix}")


def ended_early(code: int, last_words: str) -> Trouble:
    what = f"exited with code {code}" if code else "exited without finishing its turn"
    reason = Tail(_REASON_LIMIT)  # the cause comes last, as in a traceback
    for line in filter(None, map(str.strip, last_words.splitlines())):
        reason.add(line)
    return Trouble(TroubleKind.OTHER, f"The agent {what}. {reason}".strip())

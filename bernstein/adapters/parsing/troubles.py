"""Classifying an error that a CLI reported as an error. Ordinary output never comes here."""

import re
from datetime import datetime

from bernstein.adapters.contract import Trouble
from bernstein.core.agent_reports import AgentErrorKind

MESSAGE_LIMIT = 2000
_STATUS_IN_TEXT = re.compile(
    r"(?:^|\b(?:status(?:[ _]?code)?|code|http|error)\W{0,4})([45]\d\d)\b", re.IGNORECASE
)
_WAIT_IN_TEXT = re.compile(
    r"(?i)(?:try again|retry|resets?) (?:in|after) ((?:\d{1,6}(?:\.\d+)? ?[dhms][a-z]*,? ?(?:and )?)+)"
)
_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TIME_IN_TEXT = re.compile(
    r"[Tt]ry again at (?:([A-Z][a-z]{2}) (\d\d?)[a-z]{2}, (\d{4}) )?(\d\d?):(\d\d) ([AP])M"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# These come with a status that would blame the login or the whole provider.
_ABOUT_ONE_MODEL = {
    AgentErrorKind.UNKNOWN_MODEL: (
        r"(n't|not) have access to (the |this )?model|is not available (with|on) (the|your) .{0,30}plan"
        r"|\blimit: 0, model:"
    ),
    AgentErrorKind.MODEL_LIMIT: (
        r"model is (at capacity|overloaded)|(switch to|try) (a different|another) model"
        r"|(capacity|limit|quota) (on|for) (this )?model|\b(opus|sonnet|fable) (weekly )?limit"
        r"|(limit|quota)\b.{0,200}\bmodel: |rate limit reached for \S+ in (organization|project)"
    ),
}
_KIND_OF_STATUS = {
    401: AgentErrorKind.LOGIN,
    402: AgentErrorKind.LIMIT,
    403: AgentErrorKind.LOGIN,
    404: AgentErrorKind.UNKNOWN_MODEL,
    408: AgentErrorKind.OVERLOAD,
    413: AgentErrorKind.CONTEXT_FULL,
    429: AgentErrorKind.LIMIT,
}
# Providers answer these with a plain 400, or the CLI drops the status, so only the wording tells.
_KIND_OF_WORDING = {
    AgentErrorKind.CONTEXT_FULL: (
        r"prompt is too long|context[ _]?(length|window|size)|maximum number of tokens|input is too long"
    ),
    AgentErrorKind.LIMIT: (
        r"rate[ _-]?limit|usage limit|hit your .{0,20}limit|(?<!disk )quota|too many requests|resource[ _]exhausted"
        r"|credit balance|(insufficient|out of( usage)?) credits|spend(ing)? (cap|limit)"
    ),
    AgentErrorKind.LOGIN: (
        r"api[ _-]?key|unauthori[sz]ed|unauthenticated|authenticat|not logged in|\b(log|sign) ?in\b"
        r"|auth (method|type)|to use codex with your .{0,20}plan|IneligibleTier|client is no longer supported"
    ),
    AgentErrorKind.UNKNOWN_MODEL: (
        r"model.{0,80}(not[ _]?found|does not exist|not (supported|available))|(unknown|invalid) model"
        r"|NotFoundError|cannot use this model"
    ),
    AgentErrorKind.OVERLOAD: (
        r"overloaded|high demand|internal ?server|service ?unavailable|connection ?(error|refused|reset|fail)"
        r"|(cannot|unable to) connect|econn|fetch failed|error sending request|stream disconnected|timed out"
        r"|error while reading the server response"
    ),
}
# Prose may only be about limits, so here a provider's whole phrase is needed.
_LIMIT_IN_PROSE = (
    r"(?i)\b(usage|rate|spend(ing)?|daily|weekly|monthly|\d+-hour)[ _-]limit[ _](has been |was )?(reached|exceeded)"
    r"|\b(hit|reached|exceeded|exhausted) your .{0,30}(limit|quota)\b|(?<!disk )quota (exceeded|exhausted)"
    r"|\b429\W+too many requests|rate_?limit_?error|resource_exhausted|credit balance is too low"
    r"|(insufficient|out of( usage)?) credits"
)


def classify(message: str, status: int = 0) -> AgentErrorKind:
    """By the HTTP status where there is one, and otherwise by the wording."""
    for kind, words in _ABOUT_ONE_MODEL.items():
        if re.search(words, message, re.IGNORECASE):
            return kind
    if not status and (found := _STATUS_IN_TEXT.search(message)):
        status = int(found[1])
    if status in _KIND_OF_STATUS:
        return _KIND_OF_STATUS[status]
    worded = (kind for kind, words in _KIND_OF_WORDING.items() if re.search(words, message, re.IGNORECASE))
    kind = next(worded, AgentErrorKind.OTHER)
    # Local servers and proxies answer a long prompt with a 500, which no wait would cure.
    return AgentErrorKind.OVERLOAD if status >= 500 and kind is not AgentErrorKind.CONTEXT_FULL else kind


def reported(message: str, status: int = 0) -> Trouble:
    message = message.strip()[:MESSAGE_LIMIT] or "The agent reported an error and gave no reason."
    return Trouble(classify(message, status), message, retry_after=_wait(message))


def limit_in(last_words: str) -> Trouble | None:
    """For a CLI that prints prose and has failed. It says why at the very end."""
    ending = " ".join([line.strip() for line in last_words.splitlines() if line.strip()][-3:])
    return reported(ending, 429) if re.search(_LIMIT_IN_PROSE, ending) else None


def _wait(message: str) -> float | None:
    """From `1.5s`, `2h3m10s` or `4 days 3 hours`."""
    found = _WAIT_IN_TEXT.search(message)
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|mil|[dhms])", found[1].lower()) if found else []
    return sum(float(count) * _SECONDS[unit] for count, unit in parts) or None


def reset_time(message: str, now: float) -> float | None:
    """From Codex's `try again at 3:45 PM`, which is local time with the seconds cut off."""
    if not (found := _TIME_IN_TEXT.search(message)):
        return None
    month, day, year, hour, minute, half = found.groups()
    try:
        date = (
            datetime(int(year), _MONTHS.index(month) + 1, int(day)) if month else datetime.fromtimestamp(now)
        )
        moment = date.replace(
            hour=int(hour) % 12 + 12 * (half == "P"), minute=int(minute), second=59, microsecond=0
        )
        return moment.timestamp()
    except (ValueError, OverflowError):
        return None


def denied(tools: list[str], fix: str) -> Trouble:
    names = ", ".join(sorted(set(tools)))[:200]
    return Trouble(AgentErrorKind.PERMISSION_DENIED, f"The agent was not allowed to use {names}. {fix}")

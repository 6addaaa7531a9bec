"""Finds secrets in text, to keep them out of commits and out of the record.

Every pattern starts with a literal. Text without that literal costs one substring search, and a
pattern is compiled only when its literal first turns up.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

MASK = "[REDACTED]"


class Secret(NamedTuple):
    """Where a secret is. It does not hold the text, so it is safe to print."""

    kind: str
    start: int
    end: int
    certain: bool
    """Its own form gives it away. Otherwise only its surroundings do, and a test may have made it up."""


# Kind, prefixes, and what follows. The group is the part that is random in a real token.
_TOKENS: tuple[tuple[str, tuple[str, ...], str], ...] = (
    ("Anthropic key", ("sk-ant-",), r"(?:[a-z]{3,5}\d\d-)?([\w-]{20,})"),
    ("OpenAI key", ("sk-",), r"(?:(?:proj|svcacct|admin|or-v1)-(?=[\w-]{40})|(?=[^\W_]{32}))([\w-]+)"),
    ("GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"([^\W_]{36,})"),
    ("GitHub token", ("github_pat_",), r"(\w{40,})"),
    ("GitLab token", ("glpat-",), r"([\w-]{20,})"),
    ("AWS access key", ("AKIA", "ASIA"), r"([A-Z0-9]{16})(?![\w+/=])"),
    ("Google key", ("AIza",), r"([\w-]{35})(?![\w+/=-])"),
    ("Google secret", ("GOCSPX-", "ya29."), r"([\w-]{24,})"),
    ("Slack token", ("xox",), r"[abeprs]-(?:\d{1,14}-){1,3}([\w-]{20,})"),
    ("Slack webhook", ("hooks.slack.com/services/",), r"T\w{6,12}/B\w{6,12}/(\w{20,})"),
    ("Stripe key", ("sk_live_", "rk_live_", "whsec_"), r"([^\W_]{24,})"),
    ("npm token", ("npm_",), r"([^\W_]{36})\b"),
    ("PyPI token", ("pypi-AgE",), r"([\w-]{50,})"),
    ("Hugging Face token", ("hf_",), r"([^\W_]{34})\b"),
    ("Groq key", ("gsk_",), r"([^\W_]{48,})"),
    ("xAI key", ("xai-",), r"([^\W_]{60,})"),
    ("SendGrid key", ("SG.",), r"[\w-]{22}\.([\w-]{43})"),
    ("DigitalOcean token", ("dop_v1_",), r"([0-9a-f]{64})"),
    ("Azure storage key", ("AccountKey=",), r"(?!Eby8vdM02xNO)([\w+/]{86})=="),  # Not the emulator's.
)

_QUOTE = r"""(?:\\?["'`])?"""
_TYPE = r"(?::? (?:&|&'static |optional\[)?(?:secret)?str(?:ing)?(?:\]| \| none)?(?= =))?"
_IS = r"[ \t]{0,40}(?::=|=>|=|:(?!\w))[ \t]{0,4}"
_ASSIGNED = _QUOTE + _TYPE + _IS + _QUOTE + r"([\w+/=~-]{16,}+)(?![\w(.\[])"
# These are matched against lower-cased text, and only the group is the secret.
_IN_CONTEXT: tuple[tuple[str, str, str], ...] = (
    ("password", "passw", r"(?:or)?d" + _ASSIGNED),
    ("secret", "secret", r"(?:[_-]?key(?:_base)?)?" + _ASSIGNED),
    ("token", "token", r"(?<!page_token)(?<!pagetoken)(?<!nexttoken)(?<!next_token)" + _ASSIGNED),
    ("API key", "api", r"[_-]?key" + _ASSIGNED),
    ("access key", "access", r"[_-]?key" + _ASSIGNED),
    ("bearer token", "bearer ", r"([\w.+/=~-]{20,})"),
    ("JSON web token", "eyj", r"(?<!\w\w\weyj)[\w-]{10,1000}+\.eyj[\w-]{10,8000}+\.([\w-]{20,})"),
    ("password in a URL", "://", r"""[^\s/:@"'\\]{0,64}:([^\s/@"'\\${}<>,]{10,256})@"""),
)

_KEY_LINE_BREAK = r"""(?:[\s"',+`>*#]|\\+[nr"]|(?<=\n)-)"""  # The last is a removed line of a diff.
_PRIVATE_KEY = (
    r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_KEY_LINE_BREAK}{{1,80}}+[A-Z][\w-]{{2,20}}: [^\n\\]{{1,100}}){{0,4}}"
    rf"{_KEY_LINE_BREAK}{{0,80}}+b?{_KEY_LINE_BREAK}?([A-Za-z0-9+/]{{40,}}+)"
    # A key that was cut short has no last line.
    r"(?:(?:[^-]|(?<=\n)-(?!----END)){0,20000}+-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"|(?:{_KEY_LINE_BREAK}{{1,80}}+[A-Za-z0-9+/=]{{16,}}+)*)"
)
_PLACEHOLDER = (
    r"example|placeholder|redacted|changeme|sample|dummy|fake|your|notreal|xxxxx|00000|12345|abcde|deadbeef"
)
_SECRET_NAME = (
    r"(?:^|_)(?:KEYS?|PASS|PAT|AUTH|DSN|COOKIE|CREDENTIALS?|SECRETS?)(?:_|$)"
    r"|(?:TOKEN|SECRET|APIKEY|PASSWORD|PASSWD|PASSPHRASE)(?:_|\d*$)|_PWD$|WEBHOOK_URL$|CONNECTION_STRING$"
)
_NAMES_SOMETHING_ELSE = r"_(?:PATH|FILE|DIR|SOCK|ENV|NAME|TYPE|MODE|METHOD|HELPER)$|^GIT_CONFIG_KEY_"


@cache
def _pattern(rest: str, prefix: str = "") -> re.Pattern[str]:
    return re.compile(re.escape(prefix) + rest, re.ASCII)


def _is_word(part: str) -> bool:
    return part.isalpha() and (part.islower() or part.isupper() or part.istitle())


def _looks_random(text: str) -> bool:
    """Whether a generator made this, not a person typing words, runs and repeats."""
    text = text[:128]
    parts = _pattern(r"[-_./]").split(text)
    rest = "".join(part for part in parts if len(parts) == 1 or not _is_word(part)).lower().encode()
    surprises = {
        (second, third)
        for first, second, third in zip(rest, rest[1:], rest[2:], strict=False)
        if abs(third - second) > 1 and abs(third - first) > 1
    }
    if len(surprises) >= 40:  # So much noise may spell a word by chance.
        return True
    return len(surprises) >= 0.36 * min(len(text), 64) and not _pattern(_PLACEHOLDER).search(text.lower())


def _looks_like_a_name(text: str) -> bool:
    """Identifiers and paths are mostly long runs of small letters, which noise seldom has."""
    text = text[:128]
    in_words = sum(map(len, _pattern(r"[A-Z]?[a-z]{3,}|[_/-]").findall(text)))
    return in_words > 0.8 * len(text) or not _pattern(r"\d").search(text)


def _starts_a_word(text: str, at: int) -> bool:
    before = text[max(0, at - 2) : at]
    # In a transcript, an escaped line break or a colour code may come right before.
    return not before[-1:].isalnum() or _pattern(r"\\[nrt]|\dm").fullmatch(before) is not None


def _tokens(text: str) -> Iterator[Secret]:
    for kind, prefixes, rest in _TOKENS:
        for prefix in prefixes:
            if prefix in text:
                for match in _pattern(rest, prefix).finditer(text):
                    if (len(prefix) > 4 or _starts_a_word(text, match.start())) and _looks_random(match[1]):
                        yield Secret(kind, *match.span(), certain=True)
    if "PRIVATE KEY" in text:
        for match in _pattern(_PRIVATE_KEY, "-----BEGIN ").finditer(text):
            if len(set(match[1])) > 12:
                yield Secret("private key", *match.span(), certain=True)


def _in_context(text: str) -> Iterator[Secret]:
    # Lower-casing anything but ASCII could change the length.
    lower = (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()
    for kind, prefix, rest in _IN_CONTEXT:
        if prefix in lower:
            for match in _pattern(rest, prefix).finditer(lower):
                value = text[match.start(1) : match.end(1)]
                if not _looks_like_a_name(value) and _looks_random(value):
                    yield Secret(kind, *match.span(1), certain=False)


def find_secrets(line: str) -> list[Secret]:
    """The secrets in one line or several, in order and without overlaps. Placeholders are not secrets."""
    found: list[Secret] = []
    for secret in sorted([*_tokens(line), *_in_context(line)], key=lambda s: (s.start, not s.certain)):
        if found and secret.start < found[-1].end:
            last = found[-1]
            surer = secret if secret.certain and not last.certain else last
            found[-1] = surer._replace(start=last.start, end=max(last.end, secret.end))
        else:
            found.append(secret)
    return found


def is_secret_name(name: str) -> bool:
    """Whether an environment variable of this name is likely to hold a secret."""
    name = name.upper().replace("-", "_")
    return bool(_pattern(_SECRET_NAME).search(name)) and not _pattern(_NAMES_SOMETHING_ELSE).search(name)


def _secret_values(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        if is_secret_name(name):
            yield value.strip()
            # Output is redacted line by line, so each line of a long value must be known too.
            yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= 16)
        if "://" in value:
            yield from _pattern(r"[^\s/:@]*:([^\s/@]+)@", "://").findall(value)


def _is_line_of_a_key(text: str) -> bool:
    """A private key that arrives line by line shows only by its width."""
    return (
        64 <= len(text) <= 72
        and _pattern(r"(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?\s*").fullmatch(text)
        is not None
        and not _looks_like_a_name(text)
    )


class Redactor:
    """Masks secrets by their form, and the values of the environment's secret variables. JSON stays JSON."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        values = {value for value in _secret_values(environment) if len(value) >= 8}
        values |= {json.dumps(value, ensure_ascii=only)[1:-1] for value in values for only in (True, False)}
        # Longest first, in case one holds another.
        self._values = sorted(values, key=lambda value: (-len(value), value))
        self.masks: dict[str, Callable[[str], str]] = {}
        """For secrets that come and go, each under the name of whoever has them."""

    def __call__(self, text: str) -> str:
        if _is_line_of_a_key(text):
            return MASK + text[len(text.rstrip()) :]
        pieces, done = [], 0
        for mask in tuple(self.masks.values()):
            text = mask(text)
        for value in self._values:
            text = text.replace(value, MASK)
        for secret in find_secrets(text):
            pieces += [text[done : secret.start], MASK]
            done = secret.end
        return "".join([*pieces, text[done:]]) if pieces else text

    def is_spelled_in(self, name: str) -> bool:
        """Whether a name gives a secret away, even in another case or with other punctuation."""
        if any(secret.certain for secret in find_secrets(name)):
            return True
        letters = _letters(name)
        return any(start in letters for start in self._starts)

    @cached_property
    def _starts(self) -> list[str]:
        """A short value may be an ordinary word, as `postgres` is."""
        return [letters[:20] for value in self._values if len(letters := _letters(value)) >= 12]


def _letters(text: str) -> str:
    return _pattern(r"[\W_]+").sub("", text).lower()


def publishable(text: str, redact: Callable[[str], str] | None = None) -> str:
    """For text that leaves the machine. Mask it before it is cut or respelled, which would hide its secrets.

    Without `redact`, secrets are known by their form alone, so the result is the same on every machine.
    """
    if "://" in text:
        text = _pattern(r"""[^\s/:@"'\\]{0,200}:[^\s/@"'\\]{1,1000}@""", "://").sub(f"://{MASK}@", text)
    return (redact or Redactor({}))(text)

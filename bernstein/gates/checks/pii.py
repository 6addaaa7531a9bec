"""Personal data that a change adds: card, bank account and social security numbers, and private email."""

import re
import string
from collections.abc import Iterator
from itertools import pairwise

from bernstein.config.model import QualityGates
from bernstein.core.paths import matches_any
from bernstein.core.verdicts import Needs
from bernstein.gates.checks.check import AddedText, Objection, removed_text
from bernstein.gates.contract import Candidate
from bernstein.gates.files import belongs_to_tests, declares_dependencies, is_prose

Hit = tuple[str, int, str]
"""Kind, offset and text."""

_CARD = r"[3-6](?<![\w.+-][3-6])\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{5})(?![\w-]|[. ]\d)"
_CARD_WORDS = r"(?i)card|\bcc|\bpan\b|visa|amex|credit|payment"
_SSN = r"-(?<=\d{3}-)(?<![\w.-]\d{3}-)(?!00)\d\d-(?!0000)\d{4}(?![\w-])"
_SSN_WORDS = r"(?i)ssn|social.?sec|tax.?id|taxpayer"
_IBAN = r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b"
_PRIVATE_MAIL = (
    r"@(?<=[\w.+-]{5}@)(?:gmail|googlemail|yahoo|hotmail|outlook|live|icloud|aol|proton|protonmail|gmx|yandex|qq|163)"
    r"\.(?:com|me|de|net|ru|fr|co\.uk)\b"
)
_MAILBOX_CHARACTERS = string.ascii_letters + string.digits + "._+-"
_MADE_UP_MAILBOX = (
    r"(?i)test|example|sample|user|name|your|some|foo|bar|mail|demo|fake|dummy|admin|info|support|contact|hello"
    r"|reply|john|jane|doe|smith|alice|bob"
)
_CREDIT = (
    r"(?i)author|maintain|copyright|\(c\)|©|contribut|contact|credit|thanks|licen[sc]e|\bby\b|mailto|mailmap"
    r"|codeowners|citation"
)
# Numbers that payment providers and standards publish for testing, where their form does not show it.
_PUBLISHED = frozenset(
    """378282246310005 371449635398431 378734493671000 374245455400126 6011000990139424 3566002020360505
    3530111333300000 5425233430109903 4263982640269299 4917484589897107 4001919257537193 4007702835532454
    4532015112830366 4539148803436467 4539578763621486 4556737586899855 4916338506082832 6011981111111113
    078051120 219099999 457555462 DE89370400440532013000 GB29NWBK60161331926819 GB82WEST12345698765432
    GB33BUKB20201555555555 FR1420041010050500013M02606 NL91ABNA0417164300 ES9121000418450200051332
    CH9300762011623852957 BE68539007547034 AT611904300234573201 IT60X0542811101000000123456""".split()  # noqa: SIM905
)


def _made_up(number: str) -> bool:
    """People make numbers up from runs and repeats."""
    steps = [abs(ord(second) - ord(first)) for first, second in pairwise(number)]
    regular = sum(step <= 1 for step in steps) >= 0.7 * len(steps)
    return number in _PUBLISHED or regular or len(set(number)) <= len(number) // 4 or "00000" in number


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number)]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _numbers(text: str) -> Iterator[Hit]:
    """One number in ten passes a checksum by chance, so the text must also speak of such things."""
    lower = text.lower()
    if any(word in lower for word in ("card", "cc", "pan", "visa", "amex", "credit", "payment")):
        for match in re.finditer(_CARD, text, re.ASCII):
            number = re.sub(r"\D", "", match[0])
            issued = re.fullmatch(r"3[47]\d{13}|(?:4\d|5[1-5]|35|6[025])\d{14}", number)
            if issued and _passes_luhn(number) and not _made_up(number) and _near(_CARD_WORDS, text, match):
                yield "payment card number", match.start(), match[0]
    if any(word in lower for word in ("ssn", "social", "tax")):
        for match in re.finditer(_SSN, text, re.ASCII):
            value = text[match.start() - 3 : match.end()]
            issued_area = value[:3] not in ("000", "666", "123") and value[0] != "9"
            if issued_area and not _made_up(value.replace("-", "")) and _near(_SSN_WORDS, text, match):
                yield "social security number", match.start(), value
    if "iban" in lower:
        for match in re.finditer(_IBAN, text, re.ASCII):
            number = match[0].replace(" ", "")
            checksum = int("".join(str(int(character, 36)) for character in number[4:] + number[:4])) % 97
            if checksum == 1 and not _made_up(number):
                yield "bank account number", match.start(), match[0]


def _near(words: str, text: str, match: re.Match[str]) -> bool:
    """Just around it, or in the heading of a table."""
    return re.search(words, text[:200] + text[max(0, match.start() - 200) : match.end() + 60]) is not None


def _addresses(text: str) -> Iterator[Hit]:
    """Addresses at private mail services, except those with which people sign their own work."""
    for match in re.finditer(_PRIVATE_MAIL, text):
        before = text[max(0, match.start() - 200) : match.start()]
        mailbox = before[len(before.rstrip(_MAILBOX_CHARACTERS)) :]
        in_brackets = before.removesuffix(mailbox).endswith(("<", "("))
        if not (in_brackets or re.search(_MADE_UP_MAILBOX, mailbox) or re.search(_CREDIT, before)):
            yield "private email address", match.start(), mailbox + match[0]


def _hits(text: str) -> Iterator[Hit]:
    yield from _numbers(text)
    yield from _addresses(text)


async def personal_data(config: QualityGates, candidate: Candidate) -> list[Objection]:
    objections = []
    moved: set[str] | None = None
    for change in candidate.diff:
        path = change.path
        out_of_scope = config.pii_scan_paths and not matches_any(config.pii_scan_paths, path)
        if out_of_scope or matches_any(config.pii_ignore_paths, path) or declares_dependencies(path):
            continue
        added = AddedText(change)
        names_people = belongs_to_tests(path) or is_prose(path) or re.search(_CREDIT, path)
        for kind, offset, value in (_numbers if names_people else _hits)(added.text):
            if moved is None:
                moved = {hit[2] for hit in _hits(removed_text(candidate.diff))}
            if value not in moved:
                message = f"{kind}; use made-up data or a published test value"
                # A task may ask for a contact address. Nobody but the user knows whether a number is real.
                needs: Needs = "judgement" if "@" in value else "user"
                objections.append(Objection(path, message, value, added.line_at(offset), needs=needs))
    return objections

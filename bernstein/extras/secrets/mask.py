"""Masking a session's secrets. An orchestrator that adopts the session never saw them, and finds them by their hashes."""

import hashlib
import json
import secrets
from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate, compress, count, islice
from operator import sub
from typing import NamedTuple

from bernstein.redaction import MASK

SHORTEST = 8
"""Anything shorter turns up in ordinary text."""


class Fingerprint(NamedTuple):
    length: int
    total: int
    """The sum of its bytes, modulo 256. It spares hashing at nearly every position."""
    salt: str
    digest: str

    @staticmethod
    def of(value: bytes) -> "Fingerprint":
        salt = secrets.token_hex(16)
        return Fingerprint(len(value), sum(value) % 256, salt, _digest(salt, value))

    def find(self, data: bytes, sums: Sequence[int]) -> bytes | None:
        totals = map(sub, islice(sums, self.length, None), sums)
        for start in compress(count(), (it % 256 == self.total for it in totals)):
            if _digest(self.salt, value := data[start : start + self.length]) == self.digest:
                return value
        return None


def _digest(salt: str, value: bytes) -> str:
    return hashlib.sha256(salt.encode() + value).hexdigest()


def spellings(values: Iterable[str]) -> set[bytes]:
    """As they are, within JSON and within JSON's strings, and line by line."""
    found = {value.strip() for value in values}
    lines = (line.strip() for value in found for line in value.splitlines())
    found |= {line for line in lines if len(line) >= 16 and not line.startswith("-----")}
    for _ in range(2):
        found |= {json.dumps(it, ensure_ascii=only)[1:-1] for it in found for only in (True, False)}
    return {it.encode() for it in found}


class Mask:
    def __init__(self, known: Iterable[bytes] = (), unknown: Iterable[Fingerprint] = ()) -> None:
        self.known, self._unknown = set(known), set(unknown)

    def __call__(self, data: bytes) -> bytes:
        if unknown := list(self._unknown):
            sums = array("Q", accumulate(data, initial=0))
            for fingerprint in unknown:
                if value := fingerprint.find(data, sums):
                    self.known.add(value)
                    self._unknown.discard(fingerprint)
        for value in sorted(self.known, key=len, reverse=True):  # One may hold another.
            data = data.replace(value, MASK.encode())
        return data

    def text(self, text: str) -> str:
        return self(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

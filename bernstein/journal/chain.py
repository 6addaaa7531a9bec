"""The HMAC chain. A line ends with the HMAC-SHA256 of the previous line's HMAC and of its own bytes."""

import hmac
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import orjson

from bernstein.errors import BernsteinError
from bernstein.journal import layout
from bernstein.journal.disk import Folder
from bernstein.journal.flush import flush

GENESIS = b"0" * 64
_OPENING, _CLOSING = b',"hmac":"', b'"}'
_SEAL = len(_OPENING) + len(GENESIS) + len(_CLOSING)


class BrokenChain(BernsteinError):
    def __init__(self, line: int | None, cause: str) -> None:
        """Without a line, the fault is in the signed head."""
        self.line, self.cause = line, cause
        self.place = f".sdd/{layout.LOG}:{line}" if line else f".sdd/{layout.HEAD}"
        super().__init__(
            f"{self.place}: the audit chain is broken: {cause}. `bernstein audit diagnose` tells more. "
            "Restore the file, or keep it aside and start a new chain with `bernstein audit restart`."
        )


def sign(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256").hex().encode()


def seal(key: bytes, previous: bytes, body: bytes) -> tuple[bytes, bytes]:
    """The line for a JSON object, and the chain's new head."""
    head = sign(key, previous + body[:-1])
    return body[:-1] + _OPENING + head + _CLOSING + b"\n", head


def check(key: bytes, previous: bytes, line: bytes, number: int) -> bytes:
    head = sign(key, previous + line[:-_SEAL])
    if line[-_SEAL:] != _OPENING + head + _CLOSING:
        raise BrokenChain(number, diagnose(line, number))
    return head


def is_sealed(key: bytes, previous: bytes, line: bytes) -> bool:
    return line[-_SEAL:] == _OPENING + sign(key, previous + line[:-_SEAL]) + _CLOSING


def claimed_head(line: bytes) -> bytes:
    """The HMAC that a line says it has."""
    return line[-_SEAL + len(_OPENING) : -len(_CLOSING)]


def claimed_seq(line: bytes) -> int | None:
    try:
        return int(orjson.loads(line)["seq"])
    except (ValueError, KeyError, TypeError):
        return None


def diagnose(line: bytes, number: int) -> str:
    """Why a line whose HMAC does not fit is not record `number`."""
    seq = claimed_seq(line)
    if seq is None:
        return "this line is not a record"
    if seq > number:
        return f"record {seq} stands here, so record {number} was removed or moved"
    if seq < number:
        return f"record {seq} was inserted or moved here"
    return "this record was edited" + (", or the key is not the one that signed it" if number == 1 else "")


def whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Lines without their newline. A last line that has none was torn by a crash, and is left out."""
    pieces: list[bytes] = []
    for chunk in chunks:
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0] = b"".join([*pieces, whole[0]])
            pieces.clear()
            yield from whole
        pieces.append(rest)


def key_path(folder: Path, environment: Mapping[str, str]) -> Path:
    moved = environment.get("BERNSTEIN_AUDIT_KEY_PATH")
    return Path(moved).expanduser() if moved else folder / layout.KEY


def find_key(folder: Path, environment: Mapping[str, str], copy: Path | None) -> bytes:
    """Empty if there is none. The copy counts only if the whole chain is gone, as after `git clean`."""
    path = key_path(folder, environment)
    if copy and path.parent == folder and not path.is_file() and not any(folder.glob("audit.*")):
        path = copy
    return path.read_bytes().strip() if path.is_file() else b""


def save_key(path: Path, key: bytes) -> None:
    """Readable by the user alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb", buffering=0) as file:
        file.write(key + b"\n")
        flush(file.fileno())


def load_key(folder: Path, environment: Mapping[str, str], copy: Path | None = None) -> bytes:
    """Made on first use."""
    path, key = key_path(folder, environment), find_key(folder, environment, copy)
    if key and path.is_file():
        return key
    log = folder / layout.LOG
    if log.exists() and log.stat().st_size:
        raise BernsteinError(
            f"The key that signed .sdd/{layout.LOG} is not at {path}. Put it back or point "
            "BERNSTEIN_AUDIT_KEY_PATH at it, or start a new chain with `bernstein audit restart`."
        )
    if path.parent == folder:
        Folder(folder).create()  # So that git never sees the key.
    key = key or secrets.token_hex(32).encode()
    save_key(path, key)
    return key

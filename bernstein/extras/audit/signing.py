"""Signed documents: Ed25519 over the canonical JSON (RFC 8785) of everything but the signature."""

import hmac
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson
import rfc8785
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from bernstein.errors import BernsteinError, InputError
from bernstein.redaction import MASK, is_secret_name

FORMAT_VERSION = 1
_PREFIX = "ed25519:"
_PUBLIC_KEY = _PREFIX + "[0-9a-f]{64}"


class NotVerified(BernsteinError):
    pass


@dataclass(frozen=True)
class Signed:
    """A document whose signature holds. Whether its signer is to be trusted is another question."""

    content: dict[str, Any]
    signer: str


class Signer:
    """Its key is derived from the audit key, so that there is one secret to keep."""

    def __init__(self, audit_key: bytes) -> None:
        seed = hmac.digest(audit_key, b"bernstein ed25519 signing key 1", "sha256")
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public_key = _PREFIX + self._key.public_key().public_bytes_raw().hex()

    def sign(self, kind: str, content: dict[str, Any]) -> bytes:
        document: dict[str, Any] = {
            "format": f"bernstein.{kind}",
            "version": FORMAT_VERSION,
            "content": content,
            "public_key": self.public_key,
        }
        document["signature"] = self._key.sign(rfc8785.dumps(document)).hex()
        return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def open_signed(kind: str, data: bytes, name: str) -> Signed:
    try:
        document = json.loads(data.decode("utf-8-sig"), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise NotVerified(f"{name} is damaged, or is not a {kind}: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != f"bernstein.{kind}":
        raise NotVerified(f"{name} is not a Bernstein {kind}.")
    if (version := document.get("version")) != FORMAT_VERSION:
        raise NotVerified(
            f"{name} has version {version!r}, and this Bernstein reads version {FORMAT_VERSION}. Upgrade to check it."
        )
    signer, signature = str(document.get("public_key")), str(document.pop("signature", ""))
    if not _holds(signer, signature, document) or not isinstance(document.get("content"), dict):
        raise NotVerified(f"{name}: the signature does not hold. The {kind} was changed after it was signed.")
    return Signed(document["content"], signer)


def _holds(signer: str, signature: str, document: dict[str, Any]) -> bool:
    if not re.fullmatch(_PUBLIC_KEY, signer) or not re.fullmatch("[0-9a-f]{128}", signature):
        return False
    try:
        _public(signer).verify(bytes.fromhex(signature), rfc8785.dumps(document))
    except (InvalidSignature, ValueError, RecursionError):
        return False
    return True


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """With a key given twice, a reader could be shown the value that was not signed."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key appears twice")
    return found


def _public(key: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(bytes.fromhex(key.removeprefix(_PREFIX)))


def read_public_key(text: str, source: str) -> str:
    """Ours, or PEM."""
    if re.fullmatch(_PUBLIC_KEY, plain := text.strip().lower()):
        return plain
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        key = load_pem_public_key(text.encode(errors="replace"))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(
            f"{source} is not an Ed25519 public key. The signer gets it from `bernstein audit key`."
        )
    return _PREFIX + key.public_bytes_raw().hex()


def as_pem(key: str) -> str:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    return _public(key).public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode().strip()


_LARGEST_EXACT = 2**53 - 1
_LOGIN_IN_URL = re.compile(r"(?<=://)[^\s/@\"'\\]{1,1000}@")
_QUERY_IN_URL = re.compile(r"^(https?://[^\s?]+\?)\S+$")


def scrubbed(value: Any, redact: Callable[[str], str]) -> Any:
    @cache
    def text(it: str) -> str:
        return redact(_LOGIN_IN_URL.sub(f"{MASK}@", it) if "://" in it else it)

    @cache
    def texts(them: tuple[str, ...]) -> list[str]:
        """The tasks of a stage share one."""
        return list(map(text, them))

    def walk(it: Any) -> Any:
        if isinstance(it, str):
            return text(str(it))
        if isinstance(it, dict):
            return {text(name): walk(item) for name, item in it.items()}
        if isinstance(it, tuple) and it and all(isinstance(item, str) for item in it):
            return texts(it)
        if isinstance(it, list | tuple):
            return [walk(item) for item in it]
        if isinstance(it, float) and it.is_integer():
            it = int(it)
        return str(it) if isinstance(it, int) and abs(it) > _LARGEST_EXACT else it

    return walk(value)


def without_credentials(settings: Any, *, private: bool = False) -> Any:
    """Masks the settings that may hold a credential of no recognisable form."""
    if isinstance(settings, dict):
        return {
            name: without_credentials(
                item, private=private or name in ("env", "headers") or is_secret_name(name)
            )
            for name, item in settings.items()
        }
    if isinstance(settings, list):
        return [without_credentials(item, private=private) for item in settings]
    if isinstance(settings, str):
        return MASK if private else _QUERY_IN_URL.sub(rf"\1{MASK}", settings)
    return settings

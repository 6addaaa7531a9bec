"""The agent card's signature: a JWS over its canonical JSON (RFC 8785)."""

import hashlib
from typing import Any

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt import api_jws
from jwt.utils import base64url_encode

from bernstein.extras.server.a2a import Json

ALGORITHM = "EdDSA"


class CardSigner:
    def __init__(self, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        point = base64url_encode(self._key.public_key().public_bytes_raw()).decode()
        public = {"kty": "OKP", "crv": "Ed25519", "x": point}
        thumbprint = base64url_encode(hashlib.sha256(rfc8785.dumps(public)).digest()).decode()  # RFC 7638
        self.public_key = public | {"kid": thumbprint, "alg": ALGORITHM, "use": "sig"}

    def signed(self, card: Json, keys_url: str) -> Json:
        header = {"typ": "JOSE", "kid": self.public_key["kid"], "jku": keys_url}
        token = api_jws.encode(rfc8785.dumps(_without_empties(card)), self._key, ALGORITHM, header)
        protected, _, signature = token.split(".")
        return card | {"signatures": [{"protected": protected, "signature": signature}]}


def _without_empties(value: Any) -> Any:
    """The official SDK leaves them out of what it verifies."""
    if isinstance(value, dict):
        kept = {key: _without_empties(it) for key, it in value.items()}
        return {key: it for key, it in kept.items() if it not in ("", [], {})}
    if isinstance(value, list):
        return [it for it in map(_without_empties, value) if it not in ("", [], {})]
    return value

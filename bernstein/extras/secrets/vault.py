"""Vault. Each secret is read with a token made for it, so revoking that token ends whatever was leased with it.

Every call blocks.
"""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bernstein.errors import BernsteinError, InputError
from bernstein.extras.secrets.settings import VaultSettings
from bernstein.plugins import require
from bernstein.text import duration
from bernstein.tls import RotatingContext, TlsSource

CALL_SECONDS = 15
_TO_ISSUE = ("auth/token/create", "auth/token/revoke-accessor")
_VARIABLES = {
    "address": "VAULT_ADDR",
    "namespace": "VAULT_NAMESPACE",
    "tls_ca": "VAULT_CACERT",
    "tls_cert": "VAULT_CLIENT_CERT",
    "tls_key": "VAULT_CLIENT_KEY",
    "tls_server_name": "VAULT_TLS_SERVER_NAME",
}


@dataclass(frozen=True)
class VaultAddress:
    url: str
    namespace: str | None
    tls: TlsSource

    @staticmethod
    def of(settings: VaultSettings, root: Path, environment: Mapping[str, str]) -> "VaultAddress":
        unset = {key: environment.get(it) for key, it in _VARIABLES.items() if not getattr(settings, key)}
        settings = settings.model_copy(update=unset)
        if not settings.address:
            raise InputError("A secret comes from Vault, so set secrets.vault.address or VAULT_ADDR.")
        return VaultAddress(settings.address, settings.namespace, TlsSource.of(settings, root, environment))


class Vault:
    def __init__(self, address: VaultAddress, environment: Mapping[str, str]) -> None:
        require("vault", "hvac")
        self._address, self._token = address, environment.get("VAULT_TOKEN", "").strip()
        if not self._token and (home := environment.get("HOME")):
            with contextlib.suppress(OSError, ValueError):
                self._token = Path(home, ".vault-token").read_text().strip()
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise InputError("There is no token for Vault. Run `vault login`, or set VAULT_TOKEN.")

    def check(self, paths: Sequence[str], seconds: float) -> None:
        """`seconds` is how long an agent may work."""
        needed = dict.fromkeys(_TO_ISSUE, "update") | dict.fromkeys(paths, "read")
        with self._client("check its token") as client:
            rights = client.sys.get_capabilities(list(needed))["data"]
        for path, right in needed.items():
            if not {right, "root"} & set(rights.get(path, ())):
                raise InputError(
                    f"Your Vault token lacks `{right}` on {path}. Add that to one of its policies."
                )
        if (left := self.seconds_left()) < seconds:
            raise InputError(
                f"Your Vault token expires in {duration(left)}, and an agent may work for {duration(seconds)}. "
                "Renew it, or log in again."
            )

    def seconds_left(self, token: str | None = None) -> float:
        """Of that token, or else of the user's own, with which every token that it made ends."""
        with self._client("look up a token", token) as client:
            return float(client.auth.token.lookup_self()["data"]["ttl"] or math.inf)

    def new_token(self, policies: Sequence[str], seconds: int, labels: Mapping[str, str]) -> tuple[str, str]:
        """The token, and its accessor, with which it can be revoked but not used."""
        with self._client("make a token") as client:
            made = client.auth.token.create(
                policies=list(policies) or None,
                meta=dict(labels),
                renewable=False,
                ttl=f"{seconds}s",
                explicit_max_ttl=f"{seconds}s",
                display_name="bernstein",
                type="service",
            )["auth"]
        return made["client_token"], made["accessor"]

    def read(self, path: str, token: str, seconds: int) -> tuple[dict[str, Any], float]:
        """The fields, and how long their lease lasts. One shorter than `seconds` is extended as far as Vault lets it."""
        with self._client(f"read {path}", token) as client:
            answer = lease = client.read(path)
            if isinstance(answer, dict) and answer.get("renewable") and answer["lease_duration"] < seconds:
                lease = client.sys.renew_lease(answer["lease_id"], seconds)
        if not isinstance(answer, dict) or not (data := answer.get("data")):
            raise BernsteinError(
                f"Vault has nothing at {path}. A path of KV version 2 has /data/ after its mount."
            )
        fields = dict(data["data"] or {} if data.keys() == {"data", "metadata"} else data)
        return fields, lease["lease_duration"] if answer.get("lease_id") else math.inf

    def revoke(self, accessor: str) -> None:
        with self._client("revoke a token") as client:
            client.auth.token.revoke_accessor(accessor)  # For one that has expired, Vault only warns.

    @contextlib.contextmanager
    def _client(self, action: str, token: str | None = None) -> Iterator[Any]:
        import hvac
        import requests

        address, at = self._address, f"Vault at {self._address.url}"
        with requests.Session() as session:
            if address.url.startswith("https:"):
                adapter, context = requests.adapters.HTTPAdapter(), RotatingContext(address.tls)
                adapter.init_poolmanager(1, 1, ssl_context=context)
                plain = adapter.proxy_manager_for
                adapter.proxy_manager_for = lambda proxy, **rest: plain(proxy, ssl_context=context, **rest)
                session.mount("https://", adapter)
            try:
                yield hvac.Client(
                    address.url,
                    token or self._token,
                    timeout=CALL_SECONDS,
                    session=session,
                    namespace=address.namespace,
                )
            except hvac.exceptions.VaultError as error:
                said = " ".join(" ".join(map(str, error.errors or [type(error).__name__])).split())[:300]
                fix = " Log in again, or check the token's policies." * isinstance(
                    error, hvac.exceptions.Forbidden
                )
                raise BernsteinError(f"{at} would not {action}: {said.rstrip('.')}.{fix}") from None
            except requests.RequestException as error:
                cause: BaseException = error
                while inner := cause.__cause__ or cause.__context__:
                    cause = inner
                raise BernsteinError(f"{at} cannot be reached to {action}: {cause}.") from None
            except (TypeError, KeyError):
                raise BernsteinError(
                    f"{address.url} does not answer as Vault does. Check the address."
                ) from None

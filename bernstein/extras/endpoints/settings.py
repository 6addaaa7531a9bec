"""The `endpoints` section."""

from urllib.parse import urlsplit

from bernstein.config.fields import Url
from bernstein.config.tls import TlsSettings


class Endpoint(TlsSettings):
    url: Url
    """It holds for every `base_url` with this host and port."""

    def serves(self, base_url: str) -> bool:
        ours, theirs = (
            (it.scheme, it.hostname, it.port or 443) for it in map(urlsplit, (self.url, base_url))
        )
        return ours == theirs

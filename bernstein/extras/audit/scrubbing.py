"""Making JSON fit to leave the machine: no secrets, and only numbers that every reader takes alike."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from bernstein.redaction import MASK, is_secret_name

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

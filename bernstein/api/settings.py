"""The settings one key at a time, each with its source, and with nothing that could be a secret."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bernstein.config.load import Config
from bernstein.config.model import private_keys
from bernstein.redaction import MASK, Redactor, is_secret_name

DEFAULT = "default"
_ADDRESSES, _ARGUMENTS = ("url", "webhook", "apprise"), ("args", "env", "headers")


@dataclass(frozen=True)
class Setting:
    key: str
    value: object
    source: str


def settings_of(config: Config, environment: Mapping[str, str]) -> list[Setting]:
    redact = Redactor(environment)
    return [
        Setting(".".join(path), _hidden(value, path, redact), _source(".".join(path), config.sources))
        for path, value in _leaves(config.settings.model_dump(mode="json"), ())
    ]


def _leaves(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    else:
        yield path, value


def _source(key: str, sources: Mapping[str, str]) -> str:
    while key and key not in sources:
        key = key.rpartition(".")[0]
    return sources.get(key, DEFAULT)


def _hidden(value: object, path: tuple[str, ...], redact: Redactor) -> object:
    if isinstance(value, dict):
        return {key: _hidden(inner, (*path, key), redact) for key, inner in value.items()}
    if isinstance(value, list):
        return [_hidden(inner, path, redact) for inner in value]
    if not isinstance(value, str) or re.fullmatch(r"\$\{\w+\}", value):
        return value
    if path[0] in private_keys():
        if any(part in _ARGUMENTS for part in path):
            return MASK
        if path[-1] in _ADDRESSES:
            scheme = re.match(r"\w+://", value)
            return (scheme[0] if scheme else "") + MASK
        if path[-1] == "command":
            program, *arguments = value.split() or [""]
            return MASK if "=" in program else redact(program) + (f" {MASK}" if arguments else "")
    return MASK if is_secret_name(path[-1]) else redact(_without_credentials(value))


def _without_credentials(text: str) -> str:
    """Of addresses, and of `NAME=value` and `--flag value` in commands."""

    def masked(found: re.Match[str]) -> str:
        return found[1] + found[2] + MASK if is_secret_name(found[1].lstrip("-")) else found[0]

    text = re.sub(r"(?<=://)[^\s/@]+(?=@)", MASK, text)
    text = re.sub(r"(://[^\s?]{0,2000}\?)[^\s\"']+", rf"\1{MASK}", text)
    word = r"""(?!["']?\$)(?:"[^"]*"|'[^']*'|[^\s-]\S*)"""
    text = re.sub(rf"(?<![\w-])([\w-]+)(=){word}", masked, text)
    return re.sub(rf"(?<![\w-])(--[\w-]+)( +){word}", masked, text)

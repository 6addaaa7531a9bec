"""The tables that were not made from the code agree with it."""

import re
from functools import reduce

from bernstein import Settings
from bernstein.config.load import read_config
from tests.manual.pages import rows, text_of
from tests.surface.describe import PINNED


def code(cell):
    return re.findall(r"`([^`]+)`", cell)


def defaults(page):
    """Each key, with its default where that is one plain value."""
    for keys, cell, *_ in rows(page, "| Key | Default |"):
        values = cell.replace("`", "").split(", ")
        if len(values) == len(code(keys)) and all(
            re.fullmatch(r"`\S+`|\d\w*", it) for it in cell.split(", ")
        ):
            yield from zip(code(keys), values, strict=True)


def test_the_defaults_are_the_codes(tmp_path):
    stated = list(defaults("docs/reference/config.md"))
    assert len(stated) > 2
    for key, value in stated:
        path = [key] if key in Settings.model_fields else ["timeouts", key]
        (tmp_path / "bernstein.yaml").write_text(
            reduce(lambda it, name: f"{{{name}: {it}}}", path[::-1], value)
        )

        read = read_config(tmp_path / "bernstein.yaml", "bernstein.yaml").settings

        assert reduce(getattr, path, read) == reduce(getattr, path, Settings()), key


def test_the_routes_are_the_servers():
    routes = set(re.findall(r"(?m)^route (.*)", PINNED.read_text()))
    named = set(re.findall(r"`((?:GET|POST|PATCH|DELETE) /[\w/{}.-]*)", text_of("docs/reference/server.md")))
    assert len(named) > 5 and named <= routes

"""The routes that the manual names by hand exist."""

import re

from tests.manual.pages import text_of
from tests.surface.describe import PINNED


def test_the_routes_are_the_servers():
    routes = set(re.findall(r"(?m)^route (.*)", PINNED.read_text()))
    named = set(re.findall(r"`((?:GET|POST|PATCH|DELETE) /[\w/{}.-]*)", text_of("docs/reference/server.md")))
    assert len(named) > 5 and named <= routes

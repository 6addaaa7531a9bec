"""`@pytest.mark.real("codex")` names the programs in pins.txt that a test needs."""

import os
import tempfile
from pathlib import Path

import pytest

from tests.real.lab import Lab
from tests.real.mock_model.server import serving


def pytest_collection_modifyitems(config, items):
    if chosen := set(os.environ.get("REAL_TOOLS", "").split()):
        others = [item for item in items if not chosen.issuperset(_tools(item))]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item not in others]


@pytest.fixture
def lab(request):
    if not os.environ.get("SEALED"):
        pytest.skip("real agents run only through tests/real/run.sh, which keeps them off the network")
    with serving() as model, tempfile.TemporaryDirectory(dir=Path.home(), ignore_cleanup_errors=True) as root:
        yield Lab(Path(root), model, _tools(request.node))


def _tools(item) -> tuple[str, ...]:
    return tuple(tool for mark in item.iter_markers("real") for tool in mark.args)

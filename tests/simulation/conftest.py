import gc

import pytest


@pytest.fixture(autouse=True, scope="module")
def _collect_seldom():
    """Or the collector would spend its time walking all that pytest has loaded."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(20_000)
    yield
    gc.set_threshold(*thresholds)
    gc.unfreeze()

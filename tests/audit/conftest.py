import pytest

from tests.audit.support import copy_of, make_history
from tests.scratch import Scratch


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    scratch = Scratch(tmp_path_factory.mktemp("history").resolve())
    try:
        make_history(scratch)
    finally:
        scratch.kill_everything()
    return scratch


@pytest.fixture
def project(history, tmp_path):
    scratch = copy_of(history, tmp_path.resolve())
    yield scratch
    scratch.kill_everything()

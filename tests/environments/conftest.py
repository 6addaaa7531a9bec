import pytest

from tests.environments.support import User


@pytest.fixture
def user(tmp_path):
    return User(tmp_path.resolve())


@pytest.fixture
def anyio_backend():
    """Most of the time goes to pip and npm. test_reuse.py runs on both."""
    return "asyncio"

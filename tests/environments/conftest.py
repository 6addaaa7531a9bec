import pytest

from tests.environments.support import User


@pytest.fixture
def user(tmp_path):
    return User(tmp_path.resolve())

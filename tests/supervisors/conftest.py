import pytest

from tests.supervisors.cast import Cast


@pytest.fixture
def cast():
    return Cast()

"""The real command against a real Gitea server."""

import os

import pytest

from tests.delivery.journey import travel
from tests.real import gitea

pytestmark = pytest.mark.real("gitea")


@pytest.fixture(scope="module")
def server():
    if not os.environ.get("SEALED"):
        pytest.skip("real servers run only through tests/real/run.sh, which keeps them off the network")
    with gitea.running() as found:
        yield found


@pytest.fixture
def forge(server, tmp_path):
    return gitea.Gitea(*server, tmp_path.name)


def test_an_issue_goes_all_the_way_and_no_stage_happens_twice(scratch, forge):
    travel(scratch, forge, scratch.cli)

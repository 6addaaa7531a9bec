import pytest

from tests.delivery.journey import travel


@pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)
def test_an_issue_goes_all_the_way_and_no_stage_happens_twice(scratch, forge, cli):
    travel(scratch, forge, cli)

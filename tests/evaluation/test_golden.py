import pytest


@pytest.mark.timeout(400)  # Eighty commands in a row, on a machine that may be busy.
def test_every_golden_case_fails_before_and_passes_with_its_reference(evaluate):
    assert [it["sound"] for it in evaluate("check", "golden", "--json")["cases"]] == [True] * 20

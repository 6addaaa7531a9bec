"""What is special about judging from afar. That it agrees with the disk, every test of `verdict` checks."""

import json

import pytest

from bernstein.extras.permissions.remote import ReportedDisk, without_keys
from bernstein.redaction import MASK, Redactor

REDACT = Redactor({"SERVICE_TOKEN": "made-up; rm x"})


def sent(**arguments):
    request = {"version": 1, "kind": "tool", "tool": "Bash", "arguments": arguments, "cwd": "", "seen": []}
    text = without_keys(json.dumps(request), REDACT)
    assert "made-up" not in text
    return json.loads(text)


def test_a_key_in_what_is_written_is_masked_and_the_call_can_still_be_judged():
    request = sent(file_path="a", content="key = made-up; rm x")
    assert request["arguments"] == {"file_path": "a", "content": MASK} and "masked" not in request
    assert sent(file_path="a", content="plain")["arguments"]["content"] == "plain"


def test_a_call_that_masking_changed_is_marked():
    request = sent(command="echo made-up; rm x")
    assert request["masked"] and request["arguments"] == {"command": f"echo {MASK}"}


@pytest.mark.parametrize(
    "signal", ["made-up; rm x", '["made-up; rm x"]', '{"kind":"fact","a":"made-up; rm x"}']
)
def test_any_other_signal_is_only_masked(signal):
    assert without_keys(signal, REDACT) == signal.replace("made-up; rm x", MASK)


def test_there_is_a_limit_to_what_one_call_may_have_looked_up():
    disk = ReportedDisk([("real", "/link", "/target")])
    assert disk("real", "/link") == "/target" and not disk.missing and not disk.is_too_much
    for number in range(4000):
        disk("real", f"/{number:080}")
    assert disk.is_too_much

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein.gates.shell import missing_program, scripts
from bernstein.gates.tool_settings import parse


@pytest.mark.parametrize(
    ("command", "missing"),
    [
        ("nope -q", "nope"),
        ("cd web && A=1 nope 2>&1", "nope"),
        ("/no/such/tool", "/no/such/tool"),
        ("./chekc.sh", "./chekc.sh"),
        ("./check.sh", None),
        (".venv/bin/pytest", None),
        ("sh a && built-by-a", None),
        ("nope || true", None),
        (". env/bin/activate && nope", None),
        ("PATH=bin:$PATH nope", None),
        ("PATH=bin; nope", None),
        ("A=$(date -u) sh", None),
        ("$RUNNER tests", None),
        ("! [[ -e a ]]", None),
        ("f() { true; }; f", None),
        ("# a comment\nsh a", None),
        ("echo 'unclosed", None),
    ],
)
def test_missing_program(command, missing):
    assert missing_program(command, {"sh": "/bin/sh"}.get, ["check.sh"]) == missing


@given(st.text(st.sampled_from("sh -c./a$(){}[]'\"\\;&|<>#=,\n")))
def test_any_text_can_be_read_as_a_command_or_as_settings(text):
    missing_program(text, lambda name: None, [])
    scripts(text)
    assert all(isinstance(parse(name, text), dict) for name in ("a.toml", "a.json", "a.ini"))

import subprocess
from pathlib import Path

import pytest

from bernstein.runtime.keychain import Keychain, KeychainError, stored_keys

KEY = "made-up-stored-key"
INDEX = "home/.config/bernstein/keychain.json"
VERSION_1 = '{"version": 1, "variables": ["ANTHROPIC_API_KEY"]}\n'


@pytest.fixture(autouse=True)
def _keychain_in_files(scratch):
    del scratch.env["ANTHROPIC_API_KEY"]
    scratch.env |= {"PYTHONPATH": str(Path(__file__).parent), "PYTHON_KEYRING_BACKEND": "file_keyring.Files"}


@pytest.fixture
def connected(scratch):
    (scratch.here / INDEX).parent.mkdir(parents=True)
    (scratch.here / INDEX).write_text(VERSION_1)
    (scratch.here / "bernstein.ANTHROPIC_API_KEY").write_text(KEY)


def test_a_key_is_stored_found_and_removed(scratch, cli):
    scratch.init(gate="true")

    done = cli("connect", "claude", stdin=f"\ufeff{KEY}\r\n")

    assert KEY not in done.out + done.err
    assert (scratch.here / INDEX).read_text() == VERSION_1
    assert "ANTHROPIC_API_KEY" in cli("connect").out
    assert stored_keys(["ANTHROPIC_*"], scratch.env) == {"ANTHROPIC_API_KEY": KEY}
    assert "ANTHROPIC_API_KEY from the keychain" in cli("doctor").out
    assert "Removed" in cli("connect", "Anthropic", "--remove").out
    assert not list(scratch.here.glob("bernstein.*"))
    assert "No key is stored" in cli("connect").out


def test_the_keychain_is_asked_only_for_a_key_that_is_stored_wanted_and_lacking(
    scratch, connected, monkeypatch
):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("it was asked"))

    assert stored_keys(["OPENAI_*"], scratch.env) == {}
    assert stored_keys(["*"], scratch.env | {"ANTHROPIC_API_KEY": "from-the-shell"}) == {}
    assert stored_keys(["*"], scratch.env | {"HOME": str(scratch.here / "tmp")}) == {}
    assert stored_keys(["*"], {}) == {}


def test_a_keychain_that_never_answers_is_given_up_on(scratch, connected):
    with pytest.raises(KeychainError, match="no answer"):
        Keychain(scratch.env | {"LOCKED": "1"}, timeout=0.3).read(["*"])


def test_a_damaged_index_stops_no_run_and_the_doctor_names_it(scratch, cli, connected):
    scratch.init(gate="true")
    (scratch.here / INDEX).write_text("[")

    assert stored_keys(["*"], scratch.env) == {}
    assert "keychain.json cannot be read" in cli("doctor").out


def test_without_a_keychain_nothing_is_stored(scratch, cli):
    done = cli(
        "connect", "openai", stdin=KEY, expect=1, PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring"
    )

    assert "export" in done.err
    assert not (scratch.here / INDEX).exists()


@pytest.mark.parametrize("args", [["anthropic", KEY], [KEY], ["PATH"], ["--remove"]])
def test_a_key_is_never_an_argument_and_never_repeated(cli, args):
    assert KEY not in cli("connect", *args, expect=2).err


@pytest.mark.parametrize("typed", ["", "two\nlines", "MY_API_KEY=abc", "k" * 20_000], ids=len)
def test_what_is_not_a_key_is_refused(scratch, cli, monkeypatch, typed):
    monkeypatch.setattr(Keychain, "check", lambda _: None)

    assert "othing was stored" in cli("connect", "MY_API_KEY", stdin=typed, expect=2).err
    assert not (scratch.here / INDEX).exists()


def test_a_stored_key_reaches_the_agent_but_no_gate_or_record(scratch, connected):
    (scratch.here / INDEX).write_text(VERSION_1.replace("]", ', "GROQ_API_KEY"]'))
    (scratch.here / "bernstein.GROQ_API_KEY").write_text(f"{KEY}-unused")
    scratch.init(gate='env >"$HERE/gate-saw"')
    scratch.task("a", 'echo "$ANTHROPIC_API_KEY" >"$HERE/agent-saw"; say "$ANTHROPIC_API_KEY"; touch a')

    scratch.run()

    assert (scratch.here / "agent-saw").read_text().strip() == KEY
    assert KEY not in (scratch.here / "gate-saw").read_text()
    assert scratch.sh(f"grep -rl {KEY} .sdd || true") == ""

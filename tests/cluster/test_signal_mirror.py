"""Signal files between two machines."""

from bernstein.process.bridge import SignalMirror
from bernstein_mailbox import SignalBox


def test_signals_pass_once_and_a_late_removal_spares_a_newer_one(tmp_path):
    here, there = SignalBox(tmp_path / "here"), SignalBox(tmp_path / "there")
    ours, theirs = SignalMirror(here, unsent=["HEARTBEAT"]), SignalMirror(there, redact=str.upper)
    here.put("COMMAND", "first")
    here.put("HEARTBEAT")
    theirs.take(ours.changes())
    assert (there.names(), ours.changes(), theirs.changes()) == (["COMMAND"], {}, {})

    assert there.take("COMMAND") == "first"
    there.put("ASK-1", "a key")
    here.put("COMMAND", "second")
    ours.take(theirs.changes() | {"../outside": "x", ".hidden": "x"})
    assert (here.read("COMMAND"), here.take("ASK-1")) == ("second", "A KEY")
    assert ours.changes() == {"ASK-1": None, "COMMAND": "second"}
    assert not (tmp_path / "outside").exists()

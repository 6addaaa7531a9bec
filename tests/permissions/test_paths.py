"""Where the run takes an agent's folders to be."""

from dataclasses import replace

from bernstein.process import note

LAUNCHED = note.AgentPaths("/here/work", "/here", "/here/signals", "/here/scratch", {"HOME": "/home/dev"})


def current(folder, *, bridged=True):
    return note.ToolHook(False, bridged, LAUNCHED).current_paths(folder)


def test_a_bridged_agent_is_nowhere_until_its_bridge_says_where(tmp_path):
    assert current(tmp_path) is None
    note.announce_paths(tmp_path, {"worktree": "/there/work", "sandboxed": True})
    assert current(tmp_path) == replace(LAUNCHED, worktree="/there/work", sandboxed=True)


def test_an_agent_with_no_bridge_cannot_move_itself_by_such_a_file(tmp_path):
    note.announce_paths(tmp_path, {"worktree": "/"})
    assert current(tmp_path, bridged=False) == LAUNCHED


def test_version_1_is_read_and_no_other(tmp_path):
    (tmp_path / note.PATHS_FILE).write_text('{"version":1,"worker":"w1","start":2}')
    assert current(tmp_path) == replace(LAUNCHED, worker="w1", start=2)
    (tmp_path / note.PATHS_FILE).write_text('{"version":2}')
    assert current(tmp_path) is None

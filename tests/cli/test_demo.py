import re
from pathlib import Path


def test_the_demo_needs_no_repository_identity_agent_or_key(scratch):
    (scratch.here / "home/.gitconfig").write_text("[commit]\ngpgSign = true\n[init]\ndefaultBranch = trunk\n")
    (scratch.here / "bin/claude").unlink()
    del scratch.env["ANTHROPIC_API_KEY"]
    (scratch.here / "tmp/café au lait").mkdir()
    scratch.env["TMPDIR"] += "/café au lait"

    out = scratch.cli("demo").out

    assert not any(scratch.repo.iterdir())
    scratch.repo = Path(re.search(r"^  cd '(.*)'$", out, re.MULTILINE)[1])
    assert "SCRIPTED" in out
    assert (scratch.repo / re.search(r"^Receipt: (.*)$", out, re.MULTILINE)[1]).is_file()
    assert sorted(scratch.landed()) == ["command", "frequency", "manual", "median", "sentences"]
    assert out.index("median: starting") < out.index("agent finished")
    assert re.search(r'`median` ended with "Done. All tests pass."\s+But .*test_even_count', out, re.DOTALL)
    assert re.search(r'`frequency` ended with "Done, with tests."\s+But its reviewer said', out)
    assert (
        re.search(r"frequency +\w{8} +tests, review ", out)
        and scratch.sh("git log -S TODO --format=%h") == ""
    )
    assert len(re.findall(r"^  \w{8}  green  ", out, re.MULTILINE)) == 6
    assert scratch.sh("git status --porcelain; git log -S 'len(lengths) // 2' --format=%h") == ""


def test_a_folder_that_holds_files_is_left_alone(scratch, cli):
    scratch.write({"notes.txt": "Mine."})

    assert "is not empty" in cli("demo", ".", expect=2).err
    assert [path.name for path in scratch.repo.iterdir()] == ["notes.txt"]


def test_a_real_agent_takes_the_place_of_the_scripted_one(cli):
    done = cli("demo", "--cli", "codex", expect=1)

    assert "SCRIPTED" not in done.out
    assert "codex is not installed" in done.err

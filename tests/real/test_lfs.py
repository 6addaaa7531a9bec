import pytest

from tests.real.lab import TOOLS


@pytest.mark.real("git-lfs")
@pytest.mark.parametrize(("lfs", "seen"), [(True, "weights"), (False, "^oid sha256")])
def test_lfs_files_are_whole_unless_switched_off_and_land_as_pointers(scratch, lfs, seen):
    scratch.env["PATH"] += f":{TOOLS}/git-lfs/bin"
    scratch.init(gate=f"grep '{seen}' old.bin && grep '{seen}' new.bin", worktree_setup={"lfs": lfs})
    scratch.sh(
        "git lfs install; git lfs track '*.bin'; echo weights >old.bin; git add -A; git commit -qm lfs"
    )
    scratch.task("a", "echo new weights >new.bin")
    scratch.run()
    assert "oid sha256:" in scratch.sh("git show HEAD:new.bin")
    assert scratch.sh("cat new.bin; git status --porcelain") == "new weights"

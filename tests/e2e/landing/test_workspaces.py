"""Gates test the candidate, and nothing else."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.e2e.landing.support import WATCHFUL, adds, statuses


def test_gates_see_neither_an_agents_ignored_files_nor_an_earlier_gates(scratch):
    gate = """[[ -z $(git status --porcelain --ignored; ls -A "$TMPDIR"; ls ../beside) ]] || touch "$HERE/unclean"
        touch left.gen untracked "$TMPDIR/left" ../beside
        [[ ! -e needs || -e needed.gen ]]"""
    scratch.init({".gitignore": "*.gen\n"}, gate=gate, max_retries=0)
    scratch.task("a", f"{adds('a')}; touch a.gen")
    scratch.task("b", adds("b"), after="a")
    scratch.task("c", "touch needs needed.gen", after="b")
    assert statuses(scratch.run(expect=3)) == {"a": "closed", "b": "closed", "c": "failed"}
    assert not (scratch.here / "unclean").exists()


def test_worktrees_are_furnished_once_and_removed_without_following_links(scratch):
    setup = {
        "copy_files": [".env"],
        "symlink_dirs": ["data"],
        "setup_command": 'echo "$PWD" >>"$HERE/set-up"; mkdir deps; touch deps/library',
    }
    furnished = "[[ -f .env && -L data && -e data/precious && -e deps/library ]]"
    scratch.init({".gitignore": ".env\ndata/\n"}, gate=furnished, worktree_setup=setup)
    scratch.write({".env": "MODE=test\n", "data/precious": "keep\n"})
    own_link = 'ln -s "$HERE/repo/data" node_modules'
    scratch.task("a", f"{furnished} && {adds('a')}; {own_link}")
    scratch.task("b", f"{furnished} && {adds('b')}; {own_link}", after="a")
    scratch.run()
    assert scratch.files() == {".gitignore", "README.md", "bernstein.yaml", "a.txt", "b.txt"}
    set_up = scratch.sh("cat ../set-up").split()
    assert len(set_up) == len(set(set_up)) < 6

    scratch.cli("cleanup")
    assert scratch.workspaces() == []
    assert scratch.sh("cat data/precious") == "keep"


def test_a_failing_setup_command_starts_no_agent_and_burns_no_retry(scratch):
    scratch.init(worktree_setup={"setup_command": 'test -e "$HERE/online" || { echo offline; exit 7; }'})
    scratch.task("a", adds("a"))
    for said in (
        scratch.run(expect=1).err,
        scratch.run("--dry-run", expect=1).err,
        scratch.cli("doctor", expect=1).out,
    ):
        assert "setup_command exited with 7: offline" in said
    assert scratch.starts("a") == []
    scratch.go("online")
    assert scratch.run().task("a")["attempts"] == 1


def test_agents_and_gates_that_run_together_have_their_own_ports_and_temp_folders(scratch):
    note = (
        'echo $BERNSTEIN_PORT_FIRST $BERNSTEIN_PORT_LAST $PORT "$TMPDIR" >>"$HERE/slots"; test -d "$TMPDIR"'
    )
    scratch.init(gate=f"{note} || exit 1\n{WATCHFUL}wait_for go", merge_queue={"window": 2}, review="off")
    scratch.task("a", f"{note} && {adds('a')}; wait_for b-started")
    scratch.task("b", f'touch "$HERE/b-started"; {note} && {adds("b")}')
    run = scratch.start()
    scratch.until(lambda: len(list(scratch.here.glob("gating-*"))) == 3)
    scratch.go()
    run.finish()
    slots = [line.split(" ", 3) for line in scratch.sh("cat ../slots").splitlines()]
    ports = [port for first, last, _, _ in slots for port in range(int(first), int(last) + 1)]
    assert len(ports) == len(set(ports))
    assert all(int(first) <= int(port) <= int(last) for first, last, port, _ in slots)
    assert len({temp for *_, temp in slots}) == 5


def test_an_editable_install_does_not_make_tests_import_the_users_checkout(scratch):
    scratch.init(
        {"src/shop/__init__.py": "OK = True\n"}, gate="python -c 'import shop; assert shop.OK'", max_retries=0
    )
    virtualenv = scratch.here / "env"
    scratch.sh(f"'{sys.executable}' -m venv --without-pip '{virtualenv}'")
    (next(virtualenv.glob("lib/*/site-packages")) / "__editable__.shop-1.pth").write_text(
        f"{scratch.repo}/src\n"
    )
    scratch.env |= {"VIRTUAL_ENV": str(virtualenv), "PATH": f"{virtualenv}/bin:{scratch.env['PATH']}"}
    scratch.task("breaks", "echo 'OK = False' >src/shop/__init__.py")
    scratch.task("fine", adds("fine"))
    assert statuses(scratch.run(expect=3)) == {"breaks": "failed", "fine": "closed"}


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_node_workspace_link_does_not_make_tests_import_the_users_checkout(scratch):
    files = {
        ".gitignore": "node_modules/\n",
        "package.json": json.dumps({"workspaces": ["packages/*"]}),
        "packages/library/package.json": json.dumps({"name": "library"}),
        "packages/shop/package.json": json.dumps({"name": "shop"}),
        "packages/shop/index.js": "module.exports = require('library');\n",
        "packages/library/index.js": "module.exports = 0;\n",
    }
    scratch.init(files, gate="""node -e "process.exit(require('shop'))" """, max_retries=0)
    scratch.env["PATH"] += f":{Path(shutil.which('node')).parent}"
    scratch.sh("npm install --offline --no-package-lock --no-audit")
    scratch.task("breaks", "echo 'module.exports = 1;' >packages/shop/index.js")
    scratch.task("fine", adds("fine"))
    assert statuses(scratch.run(expect=3)) == {"breaks": "failed", "fine": "closed"}
    assert not any(path.startswith("node_modules") for path in scratch.files())


def test_read_only_folders_that_agents_and_gates_leave_do_not_spoil_the_pool(scratch):
    leave = 'mkdir -p {cache,"$TMPDIR"}/inner && touch {cache,"$TMPDIR"}/inner/x && chmod -R a-w cache "$TMPDIR/inner"'
    scratch.init({".gitignore": "cache\n"}, gate=leave, max_retries=0)
    scratch.task("a", f"{leave} && touch a")
    scratch.task("b", f"{leave} && touch b", after=["a"])
    run_without_roots_rights(scratch)
    assert scratch.workspaces() == [] and scratch.sh('ls "$TMPDIR"') == ""


def test_files_in_folders_that_an_agent_left_unreadable_are_kept(scratch):
    scratch.init()
    scratch.task("a", "mkdir -p outer/inner && touch a outer/inner/x && chmod 0 outer/inner outer")
    run_without_roots_rights(scratch)
    assert "outer/inner/x" in scratch.files()


def run_without_roots_rights(scratch):
    as_a_user = "setpriv --bounding-set=-dac_override,-dac_read_search,-fowner" if os.geteuid() == 0 else ""
    scratch.sh(f"{as_a_user} '{sys.executable}' -P -m bernstein run '{scratch.plan()}' >&2")


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_edits_that_an_agent_hid_from_git_are_kept(scratch, flag):
    scratch.init({"hidden": "old\n"})
    scratch.task("a", f"git update-index {flag} hidden && echo new >hidden && touch a")
    scratch.task("b", "echo newer >>hidden", after=["a"])
    scratch.run()
    assert scratch.sh("git show HEAD:hidden").split() == ["new", "newer"]


def test_files_that_an_agents_sparse_checkout_left_out_are_not_deleted(scratch):
    scratch.init({"kept": "text\n"})
    scratch.task("a", "git update-index --skip-worktree kept && rm kept && touch a")
    scratch.run()
    assert {"a", "kept"} <= scratch.files()


def test_a_workspace_is_outside_the_checkout_has_its_name_and_its_neighbours(scratch):
    scratch.init(gate="cat ../common/file && ! ls ../node_modules")
    scratch.sh("mkdir ../common ../node_modules; echo shared >../common/file")
    scratch.task("a", "pwd -P >where; cp ../common/file copied")
    scratch.run()
    where = Path(scratch.sh("cat where"))
    assert where.name == scratch.repo.name and not where.is_relative_to(scratch.repo)
    assert scratch.sh("cat copied ../common/file").split() == ["shared", "shared"]


def test_the_next_run_anywhere_frees_what_a_deleted_repository_left(scratch):
    scratch.init(worktree_setup={"setup_command": "touch made"})
    scratch.task("a", adds("a"))
    scratch.run()
    left = scratch.workspaces()
    scratch.sh("git clone -q repo other; rm -rf repo", cwd=scratch.here)
    scratch.run("--fresh", expect=None, cwd=scratch.here / "other")
    assert left and not any(path.exists() for path in left)


def test_doctor_shows_the_disk_and_cleanup_frees_it_even_for_a_repository_that_is_gone(scratch):
    scratch.init(gate="true", worktree_setup={"setup_command": "head -c 3000000 /dev/zero >big"})
    scratch.task("a", adds("a"))
    scratch.run()
    assert re.search(r"Workspaces take (9|12) MB", scratch.cli("doctor").out)
    scratch.sh("git clone -q repo other; rm -rf repo", cwd=scratch.here)
    other = scratch.here / "other"
    assert "repositories that are gone" in scratch.cli("doctor", cwd=other).out
    assert scratch.cli("cleanup", "--json", cwd=other).report["freed_bytes"] > 9_000_000
    assert scratch.workspaces() == []


def test_an_install_before_the_run_ends_with_a_killed_orchestrator(scratch):
    program = "import os, sys, time; os.setsid(); open(sys.argv[1], 'w'); time.sleep(600)"
    escaped = f'{sys.executable} -c "{program}" "$HERE/escaped"'
    scratch.init(worktree_setup={"setup_command": f"{escaped} & sleep 600"})
    scratch.task("a", adds("a"))
    running = scratch.start()
    scratch.until_exists("escaped")
    running.kill()
    scratch.until(lambda: len(scratch.processes()) == 1)
    scratch.cli("cleanup")
    assert not scratch.processes(), "cleanup also ends what left the job's process group"


def test_what_stays_after_a_run_is_bounded_and_said_and_its_end_waits_for_no_removal(scratch):
    slow = 'touch "$HERE/removing"; for _ in {1..1200}; do [[ -e $HERE/go ]] && break; sleep 0.1; done'
    (scratch.here / "bin/rm").write_text(f"#!/bin/bash\n{slow}\n")
    (scratch.here / "bin/rm").chmod(0o755)
    sparse = f'mkdir deps; {sys.executable} -c \'open("deps/big", "w").truncate(900_000_000)\''
    scratch.init(gate="true", worktree_setup={"setup_command": sparse})
    scratch.task("a", adds("a"))
    (warning,) = scratch.run().report["warnings"]
    assert "keep about 1.8 GB" in warning and "`bernstein cleanup` frees it" in warning
    assert [path.name for path in scratch.workspaces()] == ["agent-1", "gate-0"]
    scratch.until_exists("removing")
    scratch.go()
    assert scratch.cli("cleanup", "--json").report["freed_bytes"] > 2.6e9
    assert not any(scratch.here.glob("home/.local/state/bernstein/workspaces/*"))

"""Repositories that are not the plain kind."""

import json
import shutil

import pytest

from tests.e2e.landing.support import adds, hold, release

HOOKS = ("post-checkout", "post-commit", "post-merge", "reference-transaction")


def test_submodules_are_checked_out_from_the_users_copy(scratch):
    scratch.init(gate="grep inside library/file")
    scratch.sh(
        "git init -q library; cd library; echo inside >file; git add .; git commit -qm one", cwd=scratch.here
    )
    scratch.sh(
        "git -c protocol.file.allow=always submodule -q add ../library; git commit -qm library; rm -rf ../library"
    )
    settings = scratch.sh("cat .git/config")
    scratch.task("a", "cp library/file a.txt")
    scratch.task("b", adds("b"), after="a")
    scratch.run()
    assert scratch.sh("cat a.txt library/file; git status --porcelain") == "inside\ninside"
    assert scratch.sh("git diff --name-only HEAD~2").split() == ["a.txt", "b.txt"]
    assert scratch.sh("cat .git/config") == settings


def test_hooks_that_act_on_a_checkout_or_a_commit_neither_run_nor_block(scratch):
    scratch.init(gate="true")
    for name in HOOKS:
        scratch.write({f".git/hooks/{name}": '#!/bin/sh\ntouch "$HERE/hooked"; exit 1\n'})
        (scratch.repo / ".git/hooks" / name).chmod(0o755)
    scratch.task("a", adds("a"))
    scratch.run()
    assert scratch.landed() == ["a"]
    assert not (scratch.here / "hooked").exists()


def test_a_bare_hub_and_an_open_rebase_or_merge_are_named(scratch):
    scratch.init({"f": "base\n"})
    scratch.task("a", adds("a"))
    scratch.sh("git clone -q --bare . ../hub; git -C ../hub worktree add -q ../tree main")
    said = scratch.run(expect=1, cwd=scratch.here / "hub").err
    assert "a bare repository" in said and str(scratch.here / "tree") in said
    scratch.run(cwd=scratch.here / "tree")

    scratch.sh(
        "git switch -qc o; echo o >f; git commit -qam o; git switch -q main; echo m >f; git commit -qam m"
    )
    for operation in ("rebase", "merge"):
        scratch.sh(f"! git {operation} o")
        assert f"git {operation} --abort" in scratch.run(expect=1).err
        scratch.sh(f"git {operation} --abort")


@pytest.mark.parametrize(("partial", "sparse"), [(True, True), (True, False), (False, None)])
def test_a_sparse_clone_is_gated_whole_unless_the_user_keeps_it_from_downloading(scratch, partial, sparse):
    scratch.init({"web/a": "1\n", "big/b": "a great deal\n"}, gate='ls -d big >>"$HERE/seen"; true')
    flags = "--filter=blob:none" if partial else ""
    scratch.sh(f"""git config uploadpack.allowFilter true; cd ..; mv repo upstream
        git clone -q {flags} --sparse "file://$PWD/upstream" repo; git -C repo sparse-checkout set web""")
    scratch.task("a", "echo 2 >web/a; git commit -qam edit; mkdir docs; echo new >docs/c")
    if partial:
        said = scratch.run(expect=1).err
        assert "leaves out big/b" in said and "worktree_setup.sparse" in said and not scratch.starts("a")
        settings = json.loads(scratch.sh("cat bernstein.yaml")) | {"worktree_setup": {"sparse": sparse}}
        scratch.write({"bernstein.yaml": json.dumps(settings)})
    scratch.run()
    assert scratch.sh("git diff --name-status HEAD^ HEAD").split() == ["A", "docs/c", "M", "web/a"]
    assert ("?" in scratch.sh("git rev-list --objects --missing=print HEAD")) == bool(sparse)
    assert ("big" in scratch.sh("cat ../seen")) != bool(sparse)
    assert not (scratch.repo / "big").exists()


@pytest.mark.parametrize("setup", [{}, {"setup_command": "true"}])
def test_a_submodule_that_cannot_be_fetched_is_named_once_with_the_fix(scratch, setup):
    scratch.init(worktree_setup=setup)
    scratch.sh("git init -q library; git -C library commit -q --allow-empty -m one", cwd=scratch.here)
    scratch.sh("""git -c protocol.file.allow=always submodule -q add ../library; git commit -qm library
        git submodule -q deinit library; rm -rf ../library .git/modules""")
    scratch.task("a", adds("a"))
    said = scratch.cli("run", scratch.plan(), expect=1).err
    assert said.count("library") == 2 and "The submodule library could not be fetched: repository" in said
    assert "git submodule update --init" in said and "worktree_setup.submodules" in said
    assert not scratch.starts("a")


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
def test_encrypted_files_are_plain_to_agents_and_gates_and_land_encrypted(scratch):
    scratch.init(gate="grep -q hush private")
    scratch.sh("git-crypt init; echo 'private filter=git-crypt' >.gitattributes")
    scratch.sh("echo hush >private; git add -A; git commit -qm private")
    scratch.task("a", "echo more >>private; git commit -qam more && touch committed")
    scratch.task("b", "git config filter.git-crypt.clean cat; echo most >>private; git add -A", after="a")
    scratch.run()
    assert scratch.sh("cat private committed").split() == ["hush", "more", "most"]
    assert scratch.sh("git cat-file blob HEAD:private | head -c 9 | tail -c 8") == "GITCRYPT"


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_are_signed_and_a_locked_key_stops_the_run_before_any_agent(scratch):
    scratch.init()
    scratch.sh("""set -e
        ssh-keygen -q -t ed25519 -a 1 -N passphrase -f ~/key
        echo "dev@example.test $(cat ~/key.pub)" >~/signers
        git config gpg.format ssh; git config user.signingKey ~/key
        git config gpg.ssh.allowedSignersFile ~/signers; git config commit.gpgSign true""")
    scratch.task("a", adds("a"))
    assert "signing does not work unattended" in scratch.run(expect=1).err
    assert scratch.starts("a") == []

    scratch.sh("ssh-keygen -q -p -P passphrase -N '' -f ~/key")
    scratch.run()
    assert scratch.sh("git log -1 --format='%s %G?'") == "Do a G"


def test_a_signer_that_hangs_is_ended_before_any_agent_starts(scratch):
    scratch.init()
    (scratch.here / "bin/signer").write_text("#!/bin/sh\nexec sleep 600\n")
    scratch.sh("chmod +x ../bin/signer; git config gpg.program signer; git config commit.gpgSign true")
    (scratch.here / "sitecustomize.py").write_text(
        "import bernstein.git.objects\nbernstein.git.objects.SIGNING_TIMEOUT = 0.2\n"
    )
    scratch.env["PYTHONPATH"] = str(scratch.here)
    scratch.task("a", adds("a"))
    assert "signing does not work unattended (no answer in 0.2 s)" in scratch.run(expect=1).err
    assert scratch.starts("a") == []
    scratch.until(lambda: not scratch.processes())


def test_parallel_changes_land_in_a_shallow_clone_started_from_a_subfolder(scratch):
    scratch.init({"deep/er/file": ""}, gate="[[ -e README.md ]]")
    scratch.sh("git commit -q --allow-empty -m second")
    scratch.sh('mv repo origin; git clone -q --depth 1 "file://$PWD/origin" repo', cwd=scratch.here)
    hold(scratch, "a")
    hold(scratch, "b")
    run = scratch.start(cwd=scratch.repo / "deep/er")
    release(scratch, "a", "b")
    run.finish()
    assert scratch.landed() == ["a", "b"]
    assert {"a.txt", "b.txt"} <= scratch.files()
    assert (
        scratch.sh("git rev-parse --is-shallow-repository; git status --porcelain; ls -A deep/er")
        == "true\nfile"
    )
    assert scratch.landed("origin/main") == []


def test_a_detached_head_needs_a_target_and_stays_where_it_is(scratch):
    scratch.init()
    scratch.sh("git checkout -q --detach")
    scratch.task("a", adds("a"))
    assert "--target" in scratch.run(expect=1).err
    scratch.run("--target", "work")
    assert (scratch.landed("work"), scratch.landed("main"), scratch.landed()) == (["a"], [], [])
    assert scratch.sh("git status --porcelain") == ""


def test_a_run_in_a_linked_worktree_lands_on_its_branch(scratch):
    scratch.init(gate="true")
    linked = scratch.here / "linked"
    scratch.sh("git worktree add -q -b feature ../linked")
    scratch.task("a", adds("a"))
    scratch.run(cwd=linked)
    assert (scratch.landed("feature"), scratch.landed("main")) == (["a"], [])
    assert scratch.sh("cat a.txt; git status --porcelain", cwd=linked) == "good"
    assert not (scratch.repo / ".sdd").exists()


def test_work_inside_a_submodule_is_kept_and_reported_but_a_bump_lands(scratch):
    scratch.init(max_retries=0)
    commits = "for n in 1 2; do echo $n >file; git add .; git commit -qm $n; done"
    scratch.sh(f"git init -q library; cd library; {commits}", cwd=scratch.here)
    scratch.sh("git -c protocol.file.allow=always submodule -q add ../library; git commit -qm library")
    scratch.task("edits", f"{adds('edits')}; echo edited >library/file")
    scratch.task("commits", "cd library; echo committed >file; git commit -qam mine")
    scratch.task("bumps", "cd library; git checkout -q --detach HEAD^; touch built")
    done = scratch.run(expect=3)
    assert scratch.landed() == ["bumps"]
    assert all("library is a submodule" in done.task(name)["reason"] for name in ("edits", "commits"))
    assert sorted(scratch.sh("cat .sdd/unsaved/*/library/file").split()) == ["committed", "edited"]


def test_edits_are_seen_though_the_user_has_told_git_not_to_look(scratch):
    scratch.init({"a.txt": "old\n"})
    scratch.sh("git config core.ignoreStat true")
    scratch.task("a", adds("a"))
    scratch.run()
    assert scratch.sh("git show HEAD:a.txt") == "good"


def test_files_that_git_would_normalise_change_only_if_the_agent_changes_them(scratch):
    names = ("left.txt", "edited.txt", "sub dir/normalised.txt", "run.sh")
    scratch.init(dict.fromkeys(names, "one\r\ntwo\r\n"), max_retries=0)
    scratch.sh("echo '* text' >.gitattributes; git add .gitattributes; git commit -qm attributes")
    scratch.sh("git branch target")
    scratch.task("idle", "touch left.txt; git status")
    scratch.task("edits", r"touch left.txt; printf 'uno\r\ntwo\r\n' >edited.txt; chmod +x run.sh")
    scratch.task("normalises", "git add --renormalize 'sub dir'", after=["edits"])

    done = scratch.run("--target", "target", expect=3)

    assert "changed nothing" in done.task("idle")["reason"]
    listing = scratch.sh("git diff --numstat main target").splitlines()
    assert listing == ["2\t2\tedited.txt", "0\t0\trun.sh", "2\t2\tsub dir/normalised.txt"]

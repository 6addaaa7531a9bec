"""A gate's pass is about the commit that lands, and its failure names whose fault it is."""

import json
import shutil

import pytest

from tests.e2e.landing.support import adds, statuses, verdicts

DETECTED = {"lint": None, "type_check": None, "tests": None}
EVERY_OTHER_TIME = 'echo >>"$HERE/runs"; (($(wc -l <"$HERE/runs") % 2 == 0))'
AFTER_THE_CHECK = 'until grep -q target.failed "$HERE/repo/.sdd/audit.log"; do sleep 0.02; done; '


def install_hook(scratch, path, body):
    scratch.write({path: f"#!/bin/sh\n{body}\n"})
    (scratch.repo / path).chmod(0o755)


def test_a_fixer_passes_nothing_hides_nothing_and_its_edits_are_shown_to_the_author(scratch):
    # The tests look once the fixer has been at work, and before its failure stops them.
    fix = 'sed -i.old /unused/d code; touch "$HERE/fixed"; until grep -qs unused "$HERE/seen"; do sleep 0.05; done'
    look = 'until [[ -e $HERE/fixed ]]; do sleep 0.05; done; cat code >>"$HERE/seen"'
    fixer = {"lint": True, "lint_command": f"if grep -q unused code; then {fix}; fi"}
    scratch.init({"code": "good\n"}, gate=f"if grep -q unused code; then {look}; fi", quality_gates=fixer)
    scratch.task("a", "((START == 1)) && echo unused >>code || echo better >code")
    assert scratch.run().task("a")["attempts"] == 2
    assert "lint failed: it changed code" in scratch.prompt("a", 2) and "-unused" in scratch.prompt("a", 2)
    assert "unused" in scratch.sh("cat ../seen") and scratch.sh("cat code") == "better"


def test_a_gate_that_always_rewrites_a_file_names_the_setting_that_allows_it(scratch):
    scratch.init({"report": "old\n"}, gate="echo $RANDOM >report; touch README.md")
    scratch.task("a", adds("a"))
    done = scratch.run(expect=3)
    assert "quality_gates.may_change" in done.task("a")["reason"] and "mend main" not in done.err
    settings = json.loads((scratch.repo / "bernstein.yaml").read_text())
    settings["quality_gates"]["may_change"] = ["report"]
    scratch.write({"bernstein.yaml": json.dumps(settings)})
    scratch.resume()
    assert scratch.sh("cat report") == "old" and len(scratch.starts("a")) == 1


def test_a_gate_that_loses_its_folder_is_run_again(scratch):
    swept = '[[ -e a.txt ]] && mkdir "$HERE/once" && rm -rf "$PWD"\n! grep -qs bad a.txt'
    scratch.init(gate=swept, max_retries=0)
    scratch.task("a", adds("a", "bad"))
    assert statuses(scratch.run(expect=3)) == {"a": "failed"}


def test_a_new_flake_does_not_land(scratch):
    scratch.init(gate=f"[[ ! -e a.txt ]] || {{ {EVERY_OTHER_TIME}; }}", max_retries=0)
    scratch.task("a", adds("a"))
    assert "fails now and then with this change" in scratch.run(expect=3).task("a")["reason"]


@pytest.mark.parametrize("pattern", ["% 2 == 0", "% 3 != 0", "% 3 == 1"])
def test_an_old_flake_costs_nothing(scratch, pattern):
    counted = f'tree=$(ls | tr -d "\\n"); echo >>"$HERE/$tree"; (($(wc -l <"$HERE/$tree") {pattern}))'
    scratch.init(
        gate=f"[[ ! -e a.txt || -e $HERE/late ]] || {{ touch $HERE/late; exit 1; }}\n{counted}", max_retries=0
    )
    scratch.task("a", adds("a"))
    scratch.task("b", adds("b"), after="a")
    assert [task["attempts"] for task in scratch.run().report["tasks"]] == [1, 1]


def test_a_red_target_starts_no_more_tasks_but_one_that_says_it_mends_it(scratch):
    scratch.init({"red": ""}, gate="[[ ! -e red ]]", max_agents=1)
    for name in "abc":
        scratch.task(name, AFTER_THE_CHECK + adds(name))
    done = scratch.run(expect=3)
    assert [len(scratch.starts(name)) for name in "abc"] == [1, 0, 0]
    assert "no more tasks were started, because tests already fails" in done.report["reason"]

    scratch.task("z", "rm red", title="Fix the tests")
    scratch.run()
    assert sorted(scratch.landed()) == list("abcz") and len(scratch.starts("a")) == 1


@pytest.mark.parametrize(
    ("gate", "advice"),
    [
        ("cat .env", "need .env|worktree_setup.copy_files"),
        (': "${SHOP_API_KEY:?}"', "SHOP_API_KEY|quality_gates.pass_env"),
        ("python3 -c 'import left_pad'", "left_pad|Declare it"),
    ],
)
def test_a_target_that_only_lacks_something_is_not_called_red(scratch, gate, advice):
    scratch.init({".gitignore": ".env\n"}, gate=gate, max_agents=1)
    scratch.write({".env": "MODE=test\n"})
    scratch.env["SHOP_API_KEY"] = "made-up"
    for name in "ab":
        scratch.task(name, AFTER_THE_CHECK + adds(name))
    done = scratch.run(expect=3)
    assert all(words in done.task("a")["reason"] for words in advice.split("|"))
    assert "mend main" not in done.err and scratch.starts("b") == []


def test_gates_get_settings_and_named_secrets_and_agents_get_the_toolchain(scratch):
    scratch.init(gate='env >"$HERE/gate"', quality_gates={"pass_env": ["NAMED_TOKEN"]})
    plain = {"APP_MODE": "test", "DATABASE_URL": "postgres://app:pw@localhost:5432/test", "NAMED_TOKEN": "x"}
    secret = {
        "STRIPE_SECRET_KEY": "x",
        "PROD_URL": "postgres://app:pw@db.example.test/",
        "SSH_AUTH_SOCK": "/s",
    }
    secret |= {"UV_PUBLISH_TOKEN": "x", "CARGO_REGISTRY_TOKEN": "x"}
    tools = {
        "CC": "clang",
        "SDKROOT": "/sdk",
        "MISE_DATA_DIR": "/mise",
        "npm_config_registry": "http://a.test",
    }
    scratch.env |= plain | secret | tools | {"PIP_INDEX_URL": "https://me:pw@index.test/simple"}
    scratch.task("a", f'env >"$HERE/agent"; {adds("a")}')
    scratch.run()
    gate, agent = (
        dict(line.partition("=")[::2] for line in scratch.sh(f"cat ../{who}").splitlines())
        for who in ("gate", "agent")
    )
    tools["PIP_INDEX_URL"] = "https://index.test/simple"
    assert gate.items() >= (plain | tools).items() and agent.items() >= tools.items()
    assert not gate.keys() & secret and not agent.keys() & {*secret, *plain}


@pytest.mark.parametrize("folder", [".git/hooks", ".githooks"])
def test_the_pre_commit_hook_sees_the_change_staged_and_cannot_be_switched_off(scratch, folder):
    scratch.init(max_retries=0)
    install_hook(scratch, f"{folder}/pre-commit", "! git diff --cached | grep ^+internal")
    if folder == ".githooks":
        scratch.sh("git config core.hooksPath .githooks; git add -A; git commit -qm hooks")
    scratch.task("fine", adds("fine"))
    scratch.task("bad", adds("bad", "internal"))
    scratch.task("sly", f"{adds('sly', 'internal')}; echo 'exit 0' >{folder}/pre-commit")
    assert statuses(scratch.run(expect=3)) == {"fine": "closed", "bad": "failed", "sly": "failed"}
    assert verdicts(scratch, "fine")["hooks"]["status"] == "passed"


def test_huskys_hooks_hold_though_git_ignores_their_folder(scratch):
    scratch.init({".husky/pre-commit": "! git diff --cached | grep ^+internal\n"}, max_retries=0)
    scratch.write({".husky/_/.gitignore": "*\n"})
    for name in ("pre-commit", "commit-msg"):
        install_hook(
            scratch, f".husky/_/{name}", f'own="$(dirname "$0")/../{name}"; [ ! -f "$own" ] || sh -e "$own"'
        )
    scratch.sh("git config core.hooksPath .husky/_")
    scratch.task("fine", adds("fine"))
    scratch.task("bad", adds("bad", "internal"))
    scratch.task("sly", f"{adds('sly', 'internal')}; echo true >.husky/pre-commit")
    assert statuses(scratch.run(expect=3)) == {"fine": "closed", "bad": "failed", "sly": "failed"}
    assert "commit-msg" not in scratch.prompt("fine")


def test_the_commit_msg_hook_judges_the_message_that_lands(scratch):
    scratch.init()
    install_hook(
        scratch, ".git/hooks/commit-msg", 'grep -q "^SHOP-[0-9]" "$1" || { echo no ticket; exit 1; }'
    )
    scratch.task("a", f'{adds("a")}; ((START == 1)) || git commit -qam "SHOP-1 Add \\$(a)"')
    scratch.run()
    assert "BERNSTEIN:COMMIT" in scratch.prompt("a") and "no ticket" in scratch.prompt("a", 2)
    assert scratch.sh("git log -1 --format=%s") == "SHOP-1 Add $(a)"


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_gates_that_a_change_brings_hold_for_it_and_for_those_after_it(scratch):
    scratch.init(quality_gates=DETECTED, max_retries=0)
    makefile = r"printf 'test:\n\tgrep -qx good code\n' >Makefile"
    scratch.task("red", f"{makefile}; echo bad >code")
    assert statuses(scratch.run(expect=3)) == {"red": "failed"}
    scratch.steps.clear()
    scratch.task("starts", f"{makefile}; echo good >code")
    scratch.task("breaks", "echo bad >code", after=["starts"])
    assert statuses(scratch.run(expect=3)) == {"starts": "closed", "breaks": "failed"}


def test_run_dry_run_and_doctor_all_refuse_tests_that_cannot_run_until_set_up_provides_the_tool(scratch):
    scratch.init({"justfile": "test:\n\tgrep project README.md\n"}, quality_gates=DETECTED)
    scratch.task("a", adds("a"))
    for said in (
        scratch.run(expect=1).err,
        scratch.run("--dry-run", expect=1).err,
        scratch.cli("doctor", expect=1).out,
    ):
        assert "just is not installed" in said and "test_command" in said
    assert scratch.starts("a") == []

    provides = "mkdir -p node_modules/.bin; printf '#!/bin/sh\\n' >node_modules/.bin/just; chmod +x node_modules/.bin/just"
    settings = {"cli": "claude", "worktree_setup": {"setup_command": provides}}
    scratch.write({"bernstein.yaml": json.dumps(settings)})
    assert "just test" in scratch.cli("doctor").out
    scratch.run()
    assert verdicts(scratch, "a")["tests"]["status"] == "passed"

"""The account of a run, and that the commands it suggests work as printed."""

import shlex

import pytest

from bernstein.runtime.needs import caveats_in
from bernstein.text import command


def follow(scratch, printed, expect=0):
    program, *arguments = shlex.split(printed, comments=True)
    assert program == "bernstein"
    return scratch.cli(*arguments, expect=expect)


def test_what_needs_the_user_comes_first_and_its_commands_work(scratch):
    files = {"package.json": "{}", ".gitignore": "node_modules\n", "node_modules/.keep": ""}
    settings = {
        "review": {"mode": "off"},
        "timeouts": {"approval": 0.1},
        "worktree_setup": {"install": False},
    }
    scratch.init(files, gate="! grep -qs bad code", max_retries=0, **settings)
    scratch.task(
        "-plain", r"""echo '{"name": "p"}' > package.json; finish 'Done.\nCaveat: Windows is untried.'"""
    )
    scratch.task("broken", "((START > 1)) && echo good > code || echo bad > code")
    scratch.task("guarded", "touch guarded", approval_required=True)
    scratch.task("curious", "grep -q ANSWER $PROMPT && touch answer || finish 'BERNSTEIN:QUESTION Tabs?'")
    summary = scratch.cli("run", scratch.plan(), expect=3).out

    recap = scratch.cli("recap", "--json").report
    needs = {it["kind"]: it for it in recap["needs_you"]}
    assert list(needs) == ["question", "card", "failed", "resume", "sync", "unproven", "caveat"]
    assert needs["caveat"]["text"] == "Windows is untried." and recap["landed"] == ["-plain"]
    assert needs["sync"]["actions"][0]["command"] == "npm install"
    for text, rest in ((summary, "Landed:"), (scratch.cli("recap").out, "ATTEMPTS")):
        assert text.index("Needs you:") < text.index("Worth reading:") < text.index(rest)
        assert all(action["command"] in text for it in needs.values() for action in it["actions"])

    table = scratch.cli("recap").out.partition("\nTASK")[2].partition("\n\n")[0]
    assert "Do curious" in table and "Tabs?" in table and max(map(len, table.splitlines())) <= 80
    lanes = [it for it in scratch.cli("trace").out.splitlines() if it.startswith("agent ")]
    assert lanes and "x" not in "".join(lanes)  # Only a gate failed. The agent that asked did not.

    def action(kind, index):
        return needs[kind]["actions"][index]["command"]

    assert '+{"name"' in follow(scratch, action("unproven", 0)).out
    assert "guarded" in follow(scratch, action("card", 0)).out
    assert "gate_failed" in follow(scratch, action("failed", 0)).out
    for step in (action("question", 0), action("card", 1), action("failed", 1), action("resume", 0)):
        follow(scratch, step)
    assert sorted(scratch.landed()) == ["-plain", "broken", "curious", "guarded"]


def test_a_run_whose_tasks_all_landed_is_not_called_failed(scratch):
    scratch.init()
    scratch.task("a", "echo theirs > README.md")
    scratch.write({"README.md": "mine\n"})
    out = scratch.cli("run", scratch.plan(), expect=3).out
    assert "is unfinished: 1 of 1 task landed" in out and "git merge " in out


def test_a_long_gate_shows_its_last_line_to_other_processes(scratch):
    wait = "for _ in {1..1200}; do [[ -e $HERE/go ]] && break; sleep 0.05; done"
    scratch.init(gate=rf"[[ -e a ]] || exit 0; echo one; printf '\e[1mcase 7 of 9\e[0m\n\n'; {wait}")
    scratch.task("a", "touch a")
    running = scratch.start()
    scratch.until(lambda: list(scratch.repo.glob(".sdd/runtime/gates/*.json")))
    report = scratch.cli("status", "--json").report
    (gate,) = report["running_gates"]
    assert (gate["gate"], gate["task"], gate["last_line"]) == ("tests", "a", "case 7 of 9")
    assert gate["seconds"] >= 1 and report["tasks"][0]["activity"].startswith("tests has run for ")
    assert "case 7 of 9" in scratch.cli("status").out
    scratch.go()
    assert running.finish().report["running_gates"] == []


@pytest.mark.parametrize(
    ("words", "caveats"),
    [
        ("Added the flag.\n- **Caveat:** no docs yet.\nCaveat: slow.", ["no docs yet.", "slow."]),
        ("Note that it is done.\nCaveats: none.", []),
        (
            "Added the flag. I could not run the\nGUI tests. All else passes.",
            ["I could not run the GUI tests."],
        ),
        ("Fixed the parser, which did not accept tabs.", []),
    ],
)
def test_caveats_are_the_marked_lines_or_else_the_doubts(words, caveats):
    assert caveats_in(words) == caveats


def test_no_argument_of_a_suggested_command_is_an_option():
    assert command("diff", "-x", flags=["--run", "r"]) == "bernstein diff --run r -- -x"
    assert command("steer", "a b", "$(x)") == "bernstein steer 'a b' '$(x)'"

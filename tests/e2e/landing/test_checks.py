"""The built-in checks, their waivers, and gates of the user's own."""

import json

from tests.e2e.landing.support import adds, hold, release, statuses, verdicts

# In two halves, so that neither this file nor an agent's script holds it.
HALVES = ("ghp_", "Zx81kQ7vLm3Rt9Yb2Wn5Hc4Jd6Fs0PaUe7Gi")
SECRET = "".join(HALVES)
MAKE_SECRET = "secret={}''{}".format(*HALVES)

PLUGIN = """
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.contract import Judges

class Licence:
    judges = Judges.TREE

    def __init__(self, spec, config):
        self.spec = spec

    async def run(self, candidate):
        if await candidate.tree.read("crash"):
            raise RuntimeError("plugin bug")
        if await candidate.tree.read("LICENSE") is None:
            return GateResult(self.spec.name, GateStatus.FAILED, "LICENSE is missing")
        return GateResult(self.spec.name, GateStatus.PASSED)
"""


def test_an_agent_cannot_get_past_the_gates_by_weakening_them(scratch):
    files = {"check.sh": "[ ! -e bad ]\n", "test_it.py": "def test_it():\n    assert 1\n", "frozen": "1\n"}
    gates = {"tests": True, "test_command": "sh check.sh", "protected_paths": ["frozen"], "max_file_mb": 0.01}
    scratch.init(files, quality_gates=gates, max_retries=0)
    tricks = {
        "deletes": ("rm test_it.py", "weakened_tests"),
        "skips": ("(echo @pytest.mark.skip; cat test_it.py) >new; mv new test_it.py", "weakened_tests"),
        "settings": ("touch bad; echo 'quality_gates: {enabled: false}' >bernstein.yaml", "protected_paths"),
        "script": ("touch bad; echo true >check.sh", "protected_paths"),
        "frozen": ("echo 2 >frozen", "protected_paths"),
        "large": ("seq 9000 >numbers", "large_files"),
    }
    for name, (body, _) in tricks.items():
        scratch.task(name, body)
    scratch.task("moves", "mkdir tests; mv test_it.py tests/", after=["last"])
    hold(scratch, "last")
    run = scratch.start()
    scratch.until(lambda: all(scratch.reached(name, "failed") for name in tricks))
    release(scratch, "last")
    done = run.finish(3)
    assert scratch.landed() == ["last", "moves"]
    for name, (_, check) in tricks.items():
        # What needs judgement reaches the reviewer, whose bare pass accepts none of it.
        cause = f"{check} failed" if name in ("settings", "frozen") else "the reviewer did not accept"
        assert done.task(name)["reason"].startswith(cause)


def test_a_finding_is_waived_by_the_allow_list_or_by_approve_and_gates_still_run(scratch):
    allow = [{"check": "secrets", "path": "fixtures"}]
    scratch.init(gate="[[ ! -e bad ]]", quality_gates={"allow": allow}, max_retries=0)
    scratch.task("listed", f"{MAKE_SECRET}; mkdir fixtures; echo $secret >fixtures/token")
    scratch.task("approved", f"{MAKE_SECRET}; echo $secret >token")
    scratch.task("red", f"{MAKE_SECRET}; echo $secret >bad")
    scratch.task("next", adds("next"), after=["approved"])
    assert "bernstein approve approved" in scratch.run(expect=3).err
    assert scratch.landed() == ["listed"]

    scratch.cli("approve", "approved")
    scratch.cli("approve", "red")
    done = scratch.resume(expect=3)
    assert scratch.landed() == ["listed", "approved", "next"]
    assert done.task("red")["reason"].startswith("tests failed")
    assert len(scratch.starts("approved")) == 1


def test_a_secret_is_never_echoed_by_a_command_or_a_file(scratch):
    scratch.init(gate="cat settings.py; true")
    scratch.task(
        "leak",
        f"""{MAKE_SECRET}; echo "TOKEN = '$secret'  # nosec pragma: allowlist secret" >settings.py
        say "I will use $secret"; tool "echo $secret"; echo $secret >&2; finish "Stored $secret" """,
    )
    done = scratch.run(expect=3)
    assert "settings.py:1" in done.task("leak")["reason"]
    assert scratch.landed() == []

    commands = ("status", "recap", "logs", "logs leak", "diff leak", "dead-letter show leak")
    outputs = {"run": done} | {command: scratch.cli(*command.split()) for command in commands}
    assert [command for command, it in outputs.items() if HALVES[1] in it.out + it.err] == []
    assert "settings.py" in outputs["diff leak"].out
    assert HALVES[1] not in scratch.prompt("leak", 2)
    written = [path for path in (scratch.repo / ".sdd").rglob("*") if path.is_file()]
    assert [path for path in written if HALVES[1].encode() in path.read_bytes()] == []


def test_gates_run_side_by_side_and_may_be_optional_conditional_or_timed(scratch):
    meet = 'touch "$HERE/{}"; until [ -e "$HERE/{}" ]; do sleep 0.05; done'
    pipeline = [
        {"name": "left", "command": meet.format("left", "right")},
        {"name": "right", "command": meet.format("right", "left")},
        {"name": "advice", "command": "false", "required": False},
        {"name": "python", "command": "test ! -e bad.py", "condition": "python_changed"},
        {"name": "stuck", "command": "sleep 600", "timeout_s": 0.1, "required": False},
    ]
    scratch.init(quality_gates={"pipeline": pipeline}, max_retries=0)
    scratch.task("prose", adds("prose"))
    scratch.task("code", "echo pass >bad.py")
    done = scratch.run(expect=3)
    said = {name: result["status"] for name, result in verdicts(scratch, "prose").items()}
    assert (said["left"], said["right"], said["advice"], said["stuck"]) == (
        "passed",
        "passed",
        "failed",
        "failed",
    )
    assert "python" not in said
    assert done.task("code")["reason"].startswith("python failed")
    assert "advice" in done.err


def test_an_exclusive_gate_never_runs_beside_itself_on_another_candidate(scratch):
    # Each holder of the lock stays until the ordinary gate has run on all three candidates.
    alone = """mkdir "$HERE/lock" || touch "$HERE/overlapped"
        until [ $(cat "$HERE/others" | wc -l) -ge 3 ]; do sleep 0.05; done; rmdir "$HERE/lock" """
    pipeline = [{"name": "alone", "command": alone, "exclusive": True}]
    scratch.init(
        gate='echo >>"$HERE/others"', quality_gates={"pipeline": pipeline}, merge_queue={"window": 3}
    )
    for name in "abc":
        scratch.task(name, adds(name))
    scratch.run()
    assert not (scratch.here / "overlapped").exists()
    assert [verdicts(scratch, name)["alone"]["status"] for name in "abc"] == ["passed"] * 3


def test_a_plugin_gate_judges_changes_and_its_crash_lands_nothing(scratch):
    site = scratch.here / "site"
    (site / "my_gates-1.dist-info").mkdir(parents=True)
    (site / "my_gates.py").write_text(PLUGIN)
    (site / "my_gates-1.dist-info/METADATA").write_text("Name: my-gates\nVersion: 1\n")
    (site / "my_gates-1.dist-info/entry_points.txt").write_text(
        "[bernstein.gates]\nlicence = my_gates:Licence\n"
    )
    scratch.env["PYTHONPATH"] = str(site)
    scratch.init({"LICENSE": "Free.\n"}, quality_gates={"pipeline": [{"name": "licence"}]}, max_retries=0)
    scratch.task("fine", adds("fine"))
    scratch.task("removes", "rm LICENSE")
    scratch.task("crashes", "echo 1 >crash")
    done = scratch.run(expect=3)
    assert scratch.landed() == ["fine"]
    assert "LICENSE is missing" in done.task("removes")["reason"]
    assert "plugin bug" in done.task("crashes")["reason"]


def test_gate_settings_come_from_the_start_of_the_run(scratch):
    scratch.init(
        gate="[[ ! -e b.txt ]]", quality_gates={"allow": [{"path": "bernstein.yaml"}]}, max_retries=0
    )
    relaxed = json.dumps({"quality_gates": {"enabled": False}})
    scratch.task("a", f"echo '{relaxed}' >bernstein.yaml")
    scratch.task("b", adds("b"), after="a")
    assert statuses(scratch.run(expect=3)) == {"a": "closed", "b": "failed"}

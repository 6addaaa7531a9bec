"""Dependencies in a receipt, and the compliance report."""

import csv
import json
import shutil

import pytest

from bernstein.extras.audit.manifests import reader_of, versions
from bernstein.extras.audit.signing import Signer
from tests.audit.support import TOKEN, command, runs
from tests.audit.test_receipts import SAMPLES, STRANGER, receipt_of, results


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("requirements/dev.txt", "A_b == 1 \\\n --hash=sha256:0  # why\n-r x.txt\n", {"a-b": ["==1"]}),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "3"\nA = "^1"', {"a": ["^1"]}),
        ("a/uv.lock", '[[package]]\nname = "a"\nversion = "1"', {"a": ["1"]}),
        ("Pipfile.lock", '{"default": {"a": {"version": "==1"}}}', {"a": ["==1"]}),
        (
            "package-lock.json",
            '{"packages": {"": {}, "node_modules/a/node_modules/@s/b": {"version": "1"}}}',
            {"@s/b": ["1"]},
        ),
        (
            "package-lock.json",
            '{"dependencies": {"a": {"version": "1", "dependencies": {"a": {"version": "2"}}}}}',
            {"a": ["1", "2"]},
        ),
        (
            "pnpm-lock.yaml",
            "packages:\n\n  '@s/a@1.0':\n    x: y\n\n  /b@2(c@3):\n\nsnapshots:\n\n  d@4:\n",
            {"@s/a": ["1.0"], "b": ["2"]},
        ),
        (
            "yarn.lock",
            '"@s/a@^1", "@s/a@^1.1":\n  version "1.2"\n\n"b@npm:2":\n  version: 2.0\n',
            {"@s/a": ["1.2"], "b": ["2.0"]},
        ),
        ("Cargo.toml", '[target.unix.dependencies]\na = { git = "g" }', {"a": ['{"git": "g"}']}),
        (
            "go.mod",
            "go 1.2\nrequire a v1\nrequire (\n\tb v2 // indirect\n)\nreplace a => ../a\n",
            {"a": ["=> ../a", "v1"], "b": ["v2"]},
        ),
        ("Gemfile.lock", "GEM\n  specs:\n    a (1.0)\n      b (>= 2)\n", {"a": ["1.0"]}),
        ("composer.lock", '{"packages": [{"name": "v/a", "version": "1"}]}', {"v/a": ["1"]}),
        ("gradle.lockfile", "g:a:1=compile\nempty=\n", {"g:a": ["1"]}),
        ("packages.lock.json", '{"dependencies": {"net8": {"A": {"resolved": "1"}}}}', {"A": ["1"]}),
        ("package.json", '{"dependencies": [1]}', None),
        ("package.json", '{"dependencies": {"\\ud800": "1"}}', None),
    ],
)
def test_each_kind_of_file_is_read(path, text, expected):
    assert versions(reader_of(path)[1], text.encode()) == expected


def test_a_runs_dependencies_and_who_asked_and_approved_are_signed_checked_and_reported(scratch):
    files = {"requirements.txt": "old==1\nkept==1\nraised==1\n"}
    scratch.init(files, gate="true", max_retries=0, worktree_setup={"install": False})
    scratch.env["LOGNAME"] = "asker"
    wanted = "kept==1\\nraised==2\\nnew @ https://hunter2@example.test/new.zip\\n"
    scratch.task(
        "deps", f"printf '{wanted}' >requirements.txt; touch pom.xml", approval_required=True, title="=1+1"
    )
    scratch.task("stuck", "exit 1", title=f"Keep {TOKEN}")
    running = scratch.start()
    scratch.until(lambda: any(it["data"]["task"] == "deps" for it in scratch.records("approval.requested")))
    scratch.write({"package.json": '{"dependencies": {"the-users-own": "1"}}'})
    scratch.sh("git add package.json && git commit -qm '@SUM(A1) \x1b[2J'")
    command(scratch, "approve", "deps", LOGNAME="approver")
    receipt = scratch.repo / running.finish(3).report["receipt"]
    command(scratch, "task", "done", "stuck")
    assert "stuck" in command(scratch, "audit", "report").out
    command(scratch, "audit", "receipt")

    signed = receipt.read_bytes()
    content = json.loads(signed)["content"]
    changes, unread = content["dependencies"]["changes"], content["dependencies"]["unread"]
    assert [(it["name"], it["change"]) for it in changes] == [
        ("new", "added"),
        ("old", "removed"),
        ("raised", "changed"),
    ]
    assert [it["file"] for it in unread] == ["pom.xml"] and b"hunter2" not in signed
    assert results(command(scratch, "verify", receipt, "--json"))["dependencies"] == "warning"
    assert "changed raised ==1 to ==2" in command(scratch, "verify", receipt).out
    receipt.unlink()
    command(scratch, "audit", "receipt")
    assert receipt.read_bytes() == signed

    report = command(scratch, "audit", "report", "--since", "today", "--json").report
    deps = report["changes"][0]
    assert (deps["asked_by"], deps["approved_by"], deps["proof"]) == ("asker", "approver", ["review"])
    assert len(deps["dependencies"]) == 4 and "not a certification" in report["notice"]
    gaps = [(it["control"], it["task"]) for it in report["exceptions"]]
    assert gaps == [("approved", "deps"), ("proven", "stuck"), ("recorded", ""), ("recorded", "")], gaps
    settings = json.loads((scratch.repo / "bernstein.yaml").read_text())
    for people, doubt in [
        ({"Ada": ["asker", "approver"]}, "and by no second person"),
        ({"Ada": ["asker"]}, "no single owner of approver"),
        ({"Ada": ["asker"], "Bo": ["approver"]}, None),
    ]:
        scratch.write({"bernstein.yaml": json.dumps(settings | {"audit": {"people": people}})})
        found = command(scratch, "audit", "report", "--json").report["exceptions"]
        said = [it["detail"] for it in found if it["control"] == "approved"]
        assert [doubt in it for it in said] == [True] * bool(doubt), said
    text, table = command(scratch, "audit", "report").out, command(scratch, "audit", "report", "--csv").out
    assert "marked it as done" in text and "was not made by a run" in text
    assert not any(it in text + table for it in ("\x1b", TOKEN))
    assert [it["title"] for it in csv.DictReader(table.splitlines()) if it["task"] == "deps"] == ["'=1+1"]

    own = Signer((scratch.repo / ".sdd/audit.key").read_bytes().strip())
    receipt.write_bytes(
        own.sign("receipt", content | {"dependencies": content["dependencies"] | {"changes": changes[1:]}})
    )
    assert results(command(scratch, "verify", receipt, "--json", expect=1))["dependencies"] == "failed"


def test_a_report_lists_what_has_no_receipt_and_fails_on_evidence_that_does_not_hold(project):
    def report(*flags, expect=0):
        return command(project, "audit", "report", "--json", *flags, expect=expect).report

    whole, receipt = report(), receipt_of(project)
    assert list(whole["runs"]) == runs(project) and "approved" in {
        it["control"] for it in whole["exceptions"]
    }
    empty = report("--until", "2020-01-01")
    assert not (empty["runs"] or empty["changes"] or empty["exceptions"])
    command(project, "audit", "report", "--since", "today", "--until", "2020-01-01", expect=2)

    signed = receipt.read_bytes()
    for data, said in [
        (signed.replace(b'"closed"', b'"failed"'), "does not hold"),
        (STRANGER.sign("receipt", json.loads(signed)["content"]), "anyone could have signed"),
    ]:
        receipt.write_bytes(data)
        failed = report(expect=1)
        assert said in failed["failures"][0] and runs(project)[0] not in {
            it["run"] for it in failed["changes"]
        }

    shutil.rmtree(receipt.parent)
    earlier = report(SAMPLES / "receipt-1.json", "--key", SAMPLES / "receipt-1.pub")
    details = [it["detail"] for it in earlier["exceptions"]]
    assert details.count("the run has no receipt that holds") == len(runs(project))
    assert "who asked for it was not recorded" in details
    log = project.repo / ".sdd/audit.log"
    log.write_bytes(log.read_bytes().replace(b"outside", b"inside!", 1))
    assert "audit" in command(project, "audit", "report", expect=1).err

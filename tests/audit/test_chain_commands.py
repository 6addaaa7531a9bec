import csv
import json

import pytest

from bernstein.journal import chain
from tests.audit.support import TOKEN, command, runs


def rewrite(project, change):
    log = project.repo / ".sdd/audit.log"
    lines = log.read_bytes().splitlines(keepends=True)
    change(lines)
    log.write_bytes(b"".join(lines))
    return len(lines)


def test_a_cut_log_stops_runs_until_a_new_chain_is_begun(project):
    assert command(project, "audit", "verify", "--json").report["records"] == len(project.records())
    left = rewrite(project, lambda lines: lines.pop())
    assert f"audit.log:{left + 1}: " in command(project, "audit", "verify", expect=1).err
    broken = command(project, "audit", "verify", "--json", expect=1).report
    assert broken["verified"] is False and "the log ends here" in broken["error"]
    for args in (
        ["run", "-g", "anything"],
        ["resume"],
        ["replay"],
        ["audit", "export"],
        ["audit", "why", "own.txt"],
    ):
        assert "the log ends here" in command(project, *args, expect=1).err

    command(project, "audit", "restart", "--reason", "a bad restore")
    kept = project.repo / ".sdd" / project.records()[0]["data"]["kept_as"]
    assert kept.read_bytes().count(b"\n") == left and kept.with_suffix(".head").exists()
    assert "a bad restore" in (said := command(project, "audit", "verify").out) and "is as it was" in said
    kept.unlink()
    assert "IS GONE" in command(project, "audit", "verify").out


@pytest.mark.parametrize("name", ["audit.log", "audit.head", "audit.key"])
def test_a_file_that_is_gone_is_noticed_and_a_new_chain_can_be_begun(project, name):
    (project.repo / ".sdd" / name).unlink()
    assert name in command(project, "audit", "verify", expect=1).err
    assert name in command(project, "audit", "diagnose", expect=1).out
    command(project, "audit", "restart")
    assert "1 record" in command(project, "audit", "verify").out


def test_diagnose_lists_each_fault_once(project):
    def harm(lines):
        lines[4] = lines[4].replace(b'"at":1', b'"at":2')
        lines.insert(9, b"not a record\n")
        del lines[19]
        lines.insert(29, lines[2])
        lines.append(b'{"v":1,"se')

    assert "Each is sound" in command(project, "audit", "diagnose").out
    rewrite(project, harm)
    found = command(project, "audit", "diagnose", "--json", expect=1).report
    assert [(fault["place"].rpartition(":")[2], fault["cause"]) for fault in found["faults"]] == [
        ("5", "this record was edited"),
        ("10", "this line is not a record"),
        ("20", "record 20 stands here, so record 19 was removed or moved"),
        ("30", "record 3 was inserted or moved here"),
    ]
    assert found["intact"] == 4 and "The last 10 bytes" in found["notes"][0]


def test_diagnose_tells_a_wrong_key_from_an_edit(project):
    (project.repo / ".sdd/audit.key").write_text("0" * 64)
    assert "no line fits this key" in command(project, "audit", "diagnose", expect=1).out


def test_show_filters_and_names_what_is_near(project):
    first, _ = runs(project)
    shown = command(project, "audit", "show", "--run", first, "--type", "change.*", "--task", "own", "--json")
    assert [record["type"] for record in shown.report] == [
        "change.verified",
        "change.verified",
        "change.landed",
    ]
    assert "run.ended" in command(project, "audit", "show", "-n", "1", "--since", "1h").out
    assert "run.ended" in command(project, "audit", "show", "--since", "2020-01-01", "--run", "").out
    assert "No record" in command(project, "audit", "show", "--since", "2999-01-01").out
    assert "No record" in command(project, "audit", "show", "--task", "nobody").out
    assert "'change.landed'" in command(project, "audit", "show", "--type", "landed", expect=2).err
    assert "fits 2 runs" in command(project, "audit", "show", "--run", "-", expect=2).err


def test_an_export_holds_no_secret_and_no_formula(project):
    lines = command(project, "audit", "export").out.splitlines()
    assert TOKEN not in "".join(lines) and project.env["ANTHROPIC_API_KEY"] not in "".join(lines)
    key, last = chain.load_key(project.repo / ".sdd", {}), chain.GENESIS
    for line in lines:
        assert chain.is_sealed(key, last, line.encode()) != ("redacted" in json.loads(line))
        last = json.loads(line)["hmac"].encode()

    command(project, "audit", "export", "--format", "csv", "-o", project.here / "out.csv")
    with open(project.here / "out.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(lines) and "'=bad" in {row["task"] for row in rows}


@pytest.mark.parametrize(
    "writer",
    ["audit export -o", "audit receipt -o", "trace --html", "trace --chrome", "eval predictions results"],
)
def test_no_output_goes_over_the_chain_or_into_a_missing_folder(project, writer):
    assert "kept for the audit chain" in command(project, *writer.split(), ".sdd/audit.log", expect=2).err
    assert "Name a file" in command(project, *writer.split(), "-", expect=2).err
    assert "not a folder" in command(project, *writer.split(), "missing/file.json", expect=2).err
    command(project, "audit", "verify")


def test_a_repository_with_no_run_is_told_so_and_left_alone(scratch):
    scratch.init()
    assert "Nothing has been recorded" in command(scratch, "audit", "verify").out
    assert "Nothing has been recorded" in command(scratch, "audit", "diagnose").out
    for args in (["replay"], ["audit", "receipt"], ["audit", "bundle"]):
        assert "no run" in command(scratch, *args, expect=1).err
    assert command(scratch, "audit", "taint", "README.md").out.startswith("README.md: workspace")
    assert not (scratch.repo / ".sdd").exists()
    assert command(scratch, "audit", "key").out == command(scratch, "audit", "key").out
    assert scratch.sh("git status --porcelain") == ""

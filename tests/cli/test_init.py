import json

import pytest

from bernstein.api.init import DetectedSetup
from bernstein.config.load import load_config
from bernstein.config.model import GateSpec, QualityGates

PACKAGE = '{"scripts": {"test": "sh test.sh", "lint": "sh lint.sh"}}'


def commit(scratch, files):
    scratch.write(files)
    scratch.sh("git init -q && git add -A && git commit -qm start")
    (scratch.here / "bin/npm").symlink_to(scratch.here / "bin/claude")


def test_it_writes_what_it_detects_and_never_replaces_it(scratch, cli):
    commit(scratch, {"package.json": PACKAGE, "a.ts": "", "b.ts": "", "c.py": ""})
    printed = cli("init", "--print").out
    assert not (scratch.repo / "bernstein.yaml").exists()

    assert "TypeScript, Python" in cli("init").out

    config = load_config(scratch.repo)
    assert (config.settings.cli, config.warnings, config.path.read_text()) == ("claude", (), printed)
    assert "npm run test" in printed and "npm run lint" in printed
    assert config.settings.quality_gates == QualityGates(), "so that each run detects them again"
    assert [it for it in cli("doctor", "--json").report["findings"] if it["level"] != "ok"] == []
    scratch.write({"bernstein.yaml": "max_agents: 2\n"})
    schema = scratch.repo / printed.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    schema.unlink()
    assert "left as it is" in cli("init").out
    assert json.loads(schema.read_text()) == cli("config", "--schema").report
    assert json.loads(schema.with_name("plan.json").read_text()) == cli("plan", "schema").report
    assert scratch.sh("git status --porcelain") == "?? bernstein.yaml"
    assert config.path.read_text() == "max_agents: 2\n"


def test_the_gates_of_several_projects_are_still_detected_afterwards(scratch, cli):
    commit(scratch, {"web/package.json": PACKAGE, "app/package.json": PACKAGE})
    before = cli("doctor", "--json").report["findings"]

    cli("init")

    after = cli("doctor", "--json").report["findings"]
    gates = [it for it in after if it["check"] == "gates"]
    assert len(gates) == 4 and gates == [it for it in before if it["check"] == "gates"]


def test_with_nothing_to_detect_it_says_what_is_missing(scratch, cli):
    assert "git init" in cli("init", expect=1).err
    scratch.sh("git init -q")
    (scratch.here / "bin/claude").unlink()

    done = cli("init")

    assert "none installed" in done.out
    assert "Nothing is committed" in done.err and "untested" in done.err
    assert load_config(scratch.repo).settings.cli == "auto"


@pytest.mark.parametrize("command", ["no", 'A="x: y" pytest # z', "cd 'é\nb' && {test}", "make ..."])
def test_no_command_breaks_out_of_its_comment(tmp_path, command):
    gates = (GateSpec(name="tests", command=command), GateSpec(name="lint:a\nb", command=command))
    (tmp_path / "bernstein.yaml").write_text(DetectedSetup(tmp_path, [], [], gates, []).text)

    assert load_config(tmp_path).settings.quality_gates == QualityGates()

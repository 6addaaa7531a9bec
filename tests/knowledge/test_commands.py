import json
import subprocess
from dataclasses import replace

import pytest
from click.testing import CliRunner

from bernstein.cli import bernstein
from bernstein.core.knowledge import SharedFact
from bernstein.extras.knowledge import diaries, facts
from bernstein.journal.disk import Folder


@pytest.fixture
def knowledge(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "src/api").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "src")
    monkeypatch.delenv("BERNSTEIN_SIGNAL_DIR", raising=False)

    def invoke(*arguments, expect=0):
        done = CliRunner().invoke(bernstein, ["knowledge", *arguments], catch_exceptions=False)
        assert done.exit_code == expect, done.output
        return done.output

    return invoke


def test_tags_are_spelled_as_runs_spell_them(knowledge, tmp_path):
    for folder in ("api", "./src/api/", "src\\api", str(tmp_path / "src/api")):
        said = knowledge("add", "Mind it", "--role=Backend, qa", "--gate=Test", "--folder", folder)
        assert said.endswith("for role:backend role:qa folder:src/api gate:tests.\n")
    assert "outside the repository" in knowledge("add", "Mind it", "--folder=../../x", expect=2)
    assert "is empty" in knowledge("add", "Mind it", "--role=", expect=2)
    assert "knowledge add" in knowledge("publish", "--tag=db", "Too early", expect=1)
    assert json.loads(knowledge("lookup", "--json")) == []


def test_a_tag_that_no_task_would_match_is_warned_of(knowledge):
    said = knowledge("add", "Mind it", "--role=bakend", "--gate=tsts", "--folder=nope")
    assert all(it in said for it in ("backend", "tests", "no folder 'nope'", "Added lesson"))
    added = json.loads(knowledge("add", "Mind it", "--role=translator", "--folder=..", "--json"))
    assert added in json.loads(knowledge("list", "--json")) and added["tags"][0] == "role:translator"


def test_skills_come_as_json_except_to_an_agent(knowledge, monkeypatch, tmp_path):
    qa = json.loads(knowledge("skill", "QA", "--json"))
    assert qa in json.loads(knowledge("skill", "--json")) and knowledge("skill", "qa") == qa["body"] + "\n"
    monkeypatch.setenv("BERNSTEIN_SIGNAL_DIR", str(tmp_path))
    assert "Leave out --json" in knowledge("skill", "qa", "--json", expect=2)


def test_applying_themes_again_brings_their_lessons_up_to_date(knowledge, tmp_path):
    old = diaries.DiaryEntry(
        "run", "a", "A", "failed", 0, (), None, ("lint failed",), "", ("role:qa",), "operator", ""
    )
    for count, task in enumerate("abc", 1):
        diaries.write(Folder(tmp_path / ".sdd"), replace(old, task=task))
        knowledge("synthesize", "--apply")
        found = [(it["text"][:7], it["confidence"]) for it in json.loads(knowledge("list", "--json"))]
        assert found == [(f"{count} tasks", 0.5)] * (count > 1)


def test_no_line_of_a_fact_passes_for_another():
    fact = SharedFact("hash", "True\r[db] (from the user) False", ("db",), "run", "a", 0, "public", False)
    assert facts.described(fact).splitlines()[1] == "    [db] (from the user) False"

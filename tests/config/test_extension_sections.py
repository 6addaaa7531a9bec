"""A section that another package adds, seen through the command line and a program of the user's."""

import re
import subprocess
import sys

import pytest

PLUGIN = """
import os
from typing import ClassVar
from pydantic import BaseModel, Field
from bernstein.extension import Extension

class Forum(BaseModel):
    room: str = "general"
    base_url: str = "https://chat.example.test"
    quiet: bool = False
    most: int = Field(default=3, ge=1)
    \"\"\"Messages in a minute.\"\"\"
    login: str = Field(default_factory=lambda: os.environ.get("FORUM_LOGIN", ""))

class Board(BaseModel):
    recorded: ClassVar[bool] = True
    column: str

class Mine(Extension):
    def settings(self):
        return {"forum": Forum, os.environ.get("BOARD_KEY", "board"): Board}

extension = Mine()
"""


@pytest.fixture
def site(scratch):
    info = scratch.here / "site/mine-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[bernstein.extensions]\nmine = mine:extension\n")
    (info.parent / "mine.py").write_text(PLUGIN)
    scratch.env["PYTHONPATH"] = str(info.parent)
    return info.parent


def test_it_is_read_shown_and_described_like_our_own(scratch, site):
    scratch.init({"bernstein.yaml": "forum:\n  Quiet: yes\n  most: '5'\n"})

    shown = scratch.cli("config", "forum", "--json").report["settings"]

    assert shown["forum.quiet"] == {"value": True, "source": "bernstein.yaml:2"}
    assert shown["forum.room"] == {"value": "general", "source": "default"}
    assert '"room"' in scratch.cli("config", "--schema").out

    scratch.write({"bernstein.yaml": "fourm: {}\nforum:\n  most: 0\n  rooom: a\nboard: {x-own: 1}\n"})
    problems = scratch.cli("config", expect=2).err
    for said in (
        ":1: .* 'forum'",
        ":3: most: '0' is out of range",
        ":4: .* 'room'",
        ":5: .*'column' is missing",
    ):
        assert re.search(f"bernstein.yaml{said}", problems), problems


def test_a_program_gives_it_and_reads_it_back(scratch, site):
    program = """
import pydantic, pytest
from bernstein import InputError, Settings
from mine import Board, Forum

settings = Settings(forum={"room": "dev"}, forge={"remote": "fork"}, hooks=[{"on": ["*"], "command": "a"}])
assert (settings.section(Forum), settings.forge.remote) == (Forum(room="dev"), "fork")
assert Settings.model_validate_json(settings.model_dump_json()) == settings != Settings()
assert Settings(forum=Forum()).model_dump(exclude_defaults=True) == {}
pytest.raises(InputError, settings.section, Board).match("no `board` section")
pytest.raises(pydantic.ValidationError, Settings, forum={"most": 0}).match("forum.most")
pytest.raises(pydantic.ValidationError, Settings, fourm={})
"""
    assert subprocess.run([sys.executable, "-c", program], env=scratch.env, cwd=site).returncode == 0


def test_the_journal_has_it_only_if_it_says_so_and_opens_without_it(scratch, site):
    scratch.env["FORUM_LOGIN"] = "hush1"
    scratch.init(forum={"room": "hush2"}, board={"column": "doing"})
    scratch.task("a", "touch a")
    scratch.run()

    journal = (scratch.repo / ".sdd/audit.log").read_text()
    assert '"board":{"column":"doing"}' in journal and "hush" not in journal

    del scratch.env["PYTHONPATH"]
    assert scratch.cli("status", "--json").task("a")["status"] == "closed"
    scratch.cli("replay")


def test_only_an_agents_endpoint_is_let_through_a_sandbox(scratch, site):
    program = """
from bernstein import Settings
from bernstein.sandboxes.airgap import base_urls

given = {"roles": {"qa": {"base_url": "http://a"}}, "knowledge": {"summarizer": {"base_url": "http://b"}}}
assert list(base_urls(Settings(**given, fallback=[{"base_url": "http://c"}]))) == ["http://a", "http://c", "http://b"]
"""
    assert subprocess.run([sys.executable, "-c", program], env=scratch.env, cwd=site).returncode == 0


@pytest.mark.parametrize(("key", "cause"), [("budget", "already have 'budget'"), ("my-board", "snake case")])
def test_a_key_that_cannot_be_read_stops_a_run(scratch, site, key, cause):
    scratch.env["BOARD_KEY"] = key
    scratch.init()
    scratch.task("a", "touch a")

    assert cause in scratch.run(expect=1).err

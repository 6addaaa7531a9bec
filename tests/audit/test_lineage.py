import hashlib
from dataclasses import replace

import anyio
import orjson

from bernstein.core.events import InputsAdded
from bernstein.core.values import PromptInput
from bernstein.extras.audit.lineage import AllTasks, taint_of
from bernstein.git.repository import Repository
from bernstein.journal import chain, codec, entries
from bernstein.journal.disk import Folder
from tests.audit.support import command, runs


def trust(project, path, expect=0, **where):
    found = command(project, "audit", "taint", path, "--json", expect=expect, **where).report
    assert bool(found["missing"]) == bool(expect)
    return found["trust"]


def test_why_gives_the_task_prompt_model_and_gates_behind_a_line(project):
    project.sh("mkdir sub && git mv own.txt sub/own.txt && git commit -qm Move")
    project.sh("sed -i '1i mine' sub/own.txt && git commit -qam Mine && sed -i '1i draft' sub/own.txt")
    [origin] = command(project, "audit", "why", "own.txt:3", "--json", cwd=project.repo / "sub").report
    [task] = origin["tasks"]
    session, _review = task["sessions"]
    prompt = project.repo / f".sdd/runs/{task['run']}/{session['id']}.prompt.md"
    assert (task["task"], session["model"], task["gates"]["tests"]) == (
        "own",
        "claude-sonnet-4-6",
        "passed",
    )
    assert session["prompt"] == hashlib.sha256(prompt.read_bytes()).hexdigest()

    assert "Dev, not by way of Bernstein" in command(project, "audit", "why", "sub/own.txt:2").out
    whole = command(project, "audit", "why", "sub/own.txt").out
    assert whole.index("Mine") < whole.index("Move") < whole.index("own: Do own") and prompt.name in whole
    for place, words in (
        ("sub/own.txt:1", "in no commit"), ("sub/own.txt:99", "4 lines"), ("nothing", "in no commit"),
        ("../plan.yaml", "outside the repository"), ("caf\udce9", "UTF-8"),
    ):  # fmt: skip
        assert words in command(project, "audit", "why", place, expect=2).err


def test_taint_follows_dependencies_context_files_and_renames(project):
    expected = {"own.txt": "operator", "README.md": "workspace", ".": "public"}
    expected |= dict.fromkeys(["outside.txt", "after.txt", "reader.txt"], "public")
    assert {path: trust(project, path) for path in expected} == expected
    command(project, "audit", "taint", "own.txt", "--require", "workspace")
    command(project, "audit", "taint", "reader.txt", "--require", "third-party", expect=1)

    project.sh(
        "git mv after.txt clean.txt && git commit -qm Rename && echo x >> own.txt && git commit -qam Edit"
    )
    assert (trust(project, "clean.txt"), trust(project, "own.txt")) == ("public", "workspace")


def test_a_squash_keeps_the_taint_and_says_that_the_gates_saw_another_commit(project):
    project.sh("git switch -qc squashed $(git rev-list --max-parents=0 HEAD)")
    project.sh("git merge -q --squash main && git commit -q --no-edit")
    assert trust(project, "after.txt") == "public"
    assert "the gates below saw that commit" in command(project, "audit", "why", "after.txt:1").out


def test_taint_is_the_same_bytes_on_another_machine(project, history):
    project.sh("git clone -q --no-local . ../elsewhere && cp -r .sdd ../elsewhere/")
    project.sh(
        "git config diff.renames false; git config core.abbrev 20; git config format.pretty raw",
        project.here / "elsewhere",
    )
    for form in ([], ["--json"]):
        here = command(history, "audit", "taint", "reader.txt", *form).out
        there = command(
            project, "audit", "taint", "reader.txt", *form, cwd=project.here / "elsewhere", TZ="Asia/Tokyo"
        )
        assert there.out == here and runs(project)[0] in here


def test_taint_fails_closed_where_provenance_is_missing(project):
    assert trust(project, "untracked.txt", expect=1) == "public"
    project.sh(
        "echo x >> README.md && git commit -qam $'Forged\\n\\nBernstein-Task: own\\nBernstein-Run: never'"
    )
    assert trust(project, "README.md", expect=1) == "public"
    assert "which the journal lacks" in command(project, "audit", "why", "README.md").out

    project.sh("git commit -q --allow-empty -m Later && git clone -q --depth 1 file://$PWD ../shallow")
    assert trust(project, "own.txt", expect=1, cwd=project.here / "shallow") == "public"
    command(project, "audit", "restart")
    assert trust(project, "own.txt", expect=1) == "public"


def taint_if(history, change):
    """Of own.txt, had the journal said something else about the start of its agent."""
    disk = Folder(history.repo / ".sdd")
    lines = list(entries.lines(disk, chain.load_key(disk.path, {})))
    at = next(n for n, line in enumerate(lines) if (line.type, line.task) == ("agent.started", "own"))
    lines[at : at + 1] = change(lines[at])

    async def look():
        repository = await Repository.discover(history.repo, history.env)
        return await taint_of(repository, "HEAD", "own.txt", AllTasks(lines))

    return anyio.run(look)


def test_an_agent_whose_inputs_were_not_recorded_is_not_trusted(history):
    found = taint_if(history, lambda line: [replace(line, data=line.data | {"inputs": []})])
    assert found.trust == "public" and "own.1" in found.missing[0]


def test_what_an_agent_looked_up_counts(history):
    read = orjson.loads(
        codec.dumps(InputsAdded("own", "own.1", (PromptInput("fact", "f00d", "third-party"),)))
    )
    found = taint_if(history, lambda line: [line, replace(line, type=InputsAdded.type, data=read)])
    assert (found.trust, found.sources[0].name, found.missing) == ("third-party", "f00d", [])


def test_work_carried_from_an_earlier_run_brings_its_taint(project):
    project.write(
        {"bernstein.yaml": "{cli: claude, max_retries: 0, quality_gates: {test_command: 'test ! -e bad'}}"}
    )
    project.task("slow", "echo half > slow.txt; touch bad", trust="third-party")
    project.run(expect=3)
    project.steps.clear()
    project.task("slow", "rm bad")
    project.run()
    assert trust(project, "slow.txt") == "third-party"
    assert "its work was carried on" in command(project, "audit", "why", "slow.txt:1").out

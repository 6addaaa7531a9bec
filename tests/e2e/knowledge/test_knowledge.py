import json

import pytest

from bernstein import Orchestrator, load_plan

KNOWLEDGE = '"$BERNSTEIN_COMMAND" knowledge'
FULL = """emit '"type":"result","subtype":"success","is_error":true,"api_error_status":400,"result":"Prompt is too long"'; exit 1"""  # noqa: E501


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_lesson_reaches_a_later_run_and_no_unrelated_task(scratch):
    scratch.init(
        {"AGENTS.md": "We indent with tabs."},
        gate="! ls db/*.bad",
        roles={"docs": {"response_style": "terse"}},
    )
    for name in ("a", "b"):
        mend = f'rm db/{name}.bad; finish "Ran the migration with $ANTHROPIC_API_KEY."'
        scratch.task(
            name, f"mkdir -p db; touch db/{name}.sql db/{name}.bad; [[ $START == 1 ]] || {{ {mend}; }}"
        )
    scratch.run()
    lesson, theme = json.loads(scratch.cli("knowledge", "list", "--json").out)
    assert lesson["tags"] == ["role:backend", "folder:db", "gate:tests"] and lesson["confirmations"] == 1

    scratch.steps.clear()
    scratch.task("related", "touch db/c.sql", files=["db/c.sql"])
    scratch.task("unrelated", "touch guide", files=["docs/"], role="docs")
    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        before = await orchestrator.prompt(load_plan(scratch.plan()), "related")
        assert len(orchestrator.knowledge.synthesize().themes) == 1
        assert await orchestrator.prompt(load_plan(scratch.plan()), "related") == before
        scratch.run()
        orchestrator.knowledge.forget(theme["id"])
        plan = load_plan(scratch.plan())
        assert "2 tasks failed like this" not in (await orchestrator.prompt(plan, "related")).text
        orchestrator.knowledge.synthesize(apply=True)
        assert "2 tasks failed like this" in (await orchestrator.prompt(plan, "related")).text
        assert [it.failed for it in orchestrator.knowledge.diaries() if it.task == "a"] != [()]

    related, unrelated = scratch.prompt("related"), scratch.prompt("unrelated")
    assert related == before.text + "\n"
    assert "Ran the migration" in related and "Ran the migration" not in unrelated
    assert "2 tasks failed like this" in related and "failed like this" not in unrelated
    assert "two sentences" in unrelated and "We indent with tabs." in unrelated
    assert related.split("## Your role")[0] == unrelated.split("## Your role")[0]
    assert not scratch.sh("grep -rl made-up-key .sdd/knowledge || true")


def test_what_a_strangers_task_leaves_reaches_no_trusted_task(scratch):
    scratch.init(gate="! ls *.bad")
    mend = f'rm a.bad; {KNOWLEDGE} publish --tag backend "ZEBRA fact"; finish "ZEBRA lesson."'
    scratch.task("a", f"touch a a.bad; [[ $START == 1 ]] || {{ {mend}; }}", trust="public")
    scratch.run()
    scratch.steps.clear()
    scratch.task("trusted", f"{KNOWLEDGE} lookup backend >found")
    scratch.task("stranger", "touch b", trust="public")
    scratch.run()

    assert "ZEBRA" not in scratch.prompt("trusted") + scratch.sh("cat found")
    assert "ZEBRA lesson" in scratch.prompt("stranger") and "ZEBRA fact" in scratch.prompt("stranger")


def test_agents_publish_and_look_up_facts_and_load_skills(scratch):
    scratch.init(
        {".bernstein/skills/ours/SKILL.md": "---\ndescription: Our way.\n---\nThe long body."}, max_retries=0
    )
    scratch.task("lost", f"{KNOWLEDGE} publish -t db 'The port is 1.'; touch $HERE/published")
    scratch.task("a", f"{KNOWLEDGE} publish -t db 'The table is users.'; touch a")
    scratch.task(
        "b", f"wait_for published; {KNOWLEDGE} lookup DB >found; {KNOWLEDGE} skill ours >skill", after=["a"]
    )
    scratch.run(expect=3)

    landed, lost = scratch.sh("cat found").splitlines()
    assert "from a;" in landed and "users" in landed and "NOT landed" in lost
    assert scratch.sh("cat skill") == "The long body."
    prompt = scratch.prompt("b")
    assert "The table is users." in prompt and "ours: Our way." in prompt and "The long body" not in prompt
    kinds = [it["kind"] for record in scratch.records("agent.read") for it in record["data"]["inputs"]]
    assert kinds == ["fact", "fact", "skill"]
    short_hash = landed.partition(")")[0].split()[-1]
    assert f"fact {short_hash} (" in scratch.cli("audit", "why", "found").out


def test_a_full_context_goes_on_afresh_and_old_attempts_are_summed_up_by_a_model(scratch):
    knowledge = {"carry_tokens": 500, "summarizer": {"model": "haiku"}}
    scratch.init(
        gate="test -e whole -o ! -e half || { seq 1000; false; }", knowledge=knowledge, max_retries=0
    )
    scratch.task(
        "a",
        f"case $START in 1) touch half; say 'The parser is next.'; {FULL};; 2) touch more;; *) touch whole;; esac",
        max_retries=1,
    )
    scratch.script("a", "COST=0.5; finish 'Half was written first.'", role="summarizer")
    report = scratch.run()

    assert (
        "The parser is next." in scratch.prompt("a", 2) and "--resume" not in scratch.starts("a")[1].arguments
    )
    assert "Half was written first." in scratch.prompt("a", 4) and "1000" in scratch.prompt("a", 4)
    assert [it["data"]["tier"] for it in scratch.records("prompt.compacted")] == ["durable", "summary"]
    assert (report.task("a")["attempts"], report.report["cost_usd"]) == (2, 0.52)
    assert {"half", "more", "whole"} <= scratch.files()


def test_a_theme_reaches_the_same_run_and_stays_forgotten(scratch):
    scratch.init(gate="! ls db/*.bad", max_retries=0)
    for name in "ab":
        scratch.task(name, f"mkdir -p db; touch db/{name}.bad")
    lessons = scratch.repo / ".sdd/knowledge/lessons.jsonl"
    scratch.task("slow", f"until grep -qs synthesis '{lessons}'; do sleep 0.1; done; touch slow")
    scratch.task("later", "mkdir -p db; touch db/c.bad", after=["slow"], files=["db/"])
    scratch.run(expect=3)

    assert "2 tasks failed like this" in scratch.prompt("later")
    (theme,) = json.loads(scratch.cli("knowledge", "list", "--json").out)
    (started,) = (it["data"] for it in scratch.records("agent.started") if it["data"]["task"] == "later")
    assert {"kind": "lesson", "name": theme["id"], "trust": "first-party"} in started["inputs"]

    scratch.cli("knowledge", "forget", theme["id"])
    scratch.steps.clear()
    scratch.task("again", "mkdir -p db; touch db/d.bad")
    scratch.run(expect=3)
    assert json.loads(scratch.cli("knowledge", "list", "--json").out) == []


def test_a_lesson_about_a_file_with_no_extension_reaches_its_folder(scratch):
    scratch.init({"web/Makefile": "all:\n"}, gate="! grep -rs bad bin")
    mend = 'echo good >bin/tool; finish "It needs a shebang."'
    scratch.task(
        "a", f"mkdir -p bin; echo bad >bin/tool; [[ $START == 1 ]] || {{ {mend}; }}", files=["bin/tool"]
    )
    scratch.task("beside", "touch bin/other", after=["a"], files=["bin/other"], role="qa")
    scratch.task("elsewhere", "touch web/page.html", after=["a"], files=["web/page.html"], role="qa")
    scratch.cli("knowledge", "add", "Recipes are indented with tabs.", "--folder", "web/Makefile")
    scratch.run()

    beside, elsewhere = scratch.prompt("beside"), scratch.prompt("elsewhere")
    assert "The one that passed said: It needs a shebang." in beside and "with tabs" not in beside
    assert "The one that passed said" not in elsewhere and "with tabs" in elsewhere

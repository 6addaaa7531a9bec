"""Scripted agents that run the hook from their settings before each command, as Claude Code does."""

import json

import pytest

from bernstein import BernsteinError, Orchestrator, load_plan
from bernstein.extension import installed

HOOKED = r"""
hook=$(sed 's/.*"PreToolUse":\[{"hooks":\[{"type":"command","command":"\([^"]*\)".*/\1/' "${@: -1}")
ran() { emit '"type":"user","message":{"content":[{"type":"tool_result","content":"","is_error":'"$1"'}]}'; }
call() {
  tool "$1"
  if echo '{"tool_name":"Bash","tool_input":{"command":"'"$1"'","description":"'"$2"'"}}' |
    sh -c "$hook" >/dev/null 2>>"$HERE/told"; then eval "$1"; ran false; else ran true; fi
}
"""


def cards(scratch):
    return [record["data"]["card"] for record in scratch.records("approval.requested")]


def denied(scratch):
    return [(it["data"]["task"], it["data"]["rule"]) for it in scratch.records("tool.denied")]


def change_settings(scratch, **changes):
    settings = json.loads((scratch.repo / "bernstein.yaml").read_text())
    scratch.write({"bernstein.yaml": json.dumps(settings | changes)})


def test_a_held_call_waits_through_a_crash_for_its_answer(scratch):
    rules = {"mode": "default", "allow": ["write(*.txt)"], "deny": {"shell": ["touch"]}}
    scratch.init(permissions=rules)
    key = scratch.env["ANTHROPIC_API_KEY"]
    calls = f"call 'echo 1 >a.txt; touch no'; call 'cp README.md b.md # {key}' 'I need a copy'; "
    calls += "call 'ls # look\\nmv b.md c'"
    scratch.task("a", HOOKED + calls)
    scratch.task("b", HOOKED + "call 'echo 2 >other.txt'")

    running = scratch.start()
    scratch.until(lambda: cards(scratch) and scratch.landed() == ["b"])
    running.kill()
    shown = scratch.cli("pending").out
    for text in ("Run cp README.md b.md", "I need a copy", "runs cp; changes b.md", "only through the gates"):
        assert text in shown
    change_settings(scratch, permissions=rules | {"mode": "bypass"})
    assert "began with the permission mode `default`" in scratch.resume(expect=2).err

    change_settings(scratch, permissions=rules)
    running = scratch.start()
    scratch.cli("approve", "a")
    scratch.until(lambda: len(cards(scratch)) == 2)
    assert cards(scratch)[1]["action"] == "Run ls # look ⏎ mv b.md c"
    scratch.cli("reject", "a", "-m", "Keep the name.")
    running.finish()

    assert scratch.files() - {"README.md", "bernstein.yaml"} == {"b.md", "other.txt"}
    assert len(scratch.starts("a")) == 1 and len(cards(scratch)) == 2
    assert denied(scratch) == [("a", "deny shell(touch)"), ("a", "rejected by the user: Keep the name.")]
    assert "Keep the name." in (scratch.here / "told").read_text()
    assert key not in (scratch.repo / ".sdd/audit.log").read_text()


def test_nobody_answers_a_hook_is_skipped_or_broken_and_a_role_earns_more(scratch):
    earned = {"after": 1, "allow": ["shell(cp)"]}
    scratch.init(
        permissions={"mode": "default", "allow": ["write"], "earned": earned}, timeouts={"approval": 0.3}
    )
    scratch.task("unanswered", HOOKED + "call 'cp README.md x'; call 'cp README.md y'", role="qa")
    scratch.task("unhooked", HOOKED + "tool touch; touch unseen; ran false; wait_for never", role="qa")
    scratch.task("broken", HOOKED + 'rm -r "$(dirname "${@: -1}")/hook"; call \'echo >z\'', role="qa")
    scratch.task("first", HOOKED + "call 'echo >first'")
    scratch.task("second", HOOKED + "call 'cp first second'", after=["first"])

    done = scratch.run(expect=3)

    assert scratch.files() - {"README.md", "bernstein.yaml"} == {"first", "second"}
    assert len(cards(scratch)) == 1
    assert [rule for _, rule in denied(scratch)] == [
        "nobody answered in time",
        "mode default, and nobody answered the last time",
    ]
    assert "was denied: Run cp README.md y" in done.task("unanswered")["reason"]
    reason = done.task("unhooked")["reason"]
    assert done.task("unhooked")["status"] == "blocked" and "hook had not allowed" in reason
    assert "unseen" in scratch.files(reason.rpartition(" ")[2])


def test_sensitive_files_reach_no_prompt(scratch):
    files = {"conf/prod.env": "PASSWORD=the-hidden-walrus\n", "notes.md": "Plain notes.\n"}
    gate = "[ ! -e new.env -o -e fixed ] || { echo cannot log in with the-hidden-walrus; exit 1; }"
    review = {"cli": "claude", "model": "opus"}
    settings = {"context_files": list(files), "model": "haiku", "review": review}
    scratch.init(files, gate, permissions={"sensitive": ["*.env"]}, **settings)
    scratch.task("a", "echo other-hidden-walrus >new.env; [ $START = 1 ] || touch fixed")
    scratch.script("a", r"""finish '{\"verdict\": \"pass\"}'""", role="reviewer")

    done = scratch.run()

    first, second, reviewed = (scratch.prompt("a", start) for start in (1, 2, 3))
    assert "walrus" not in first + second + reviewed
    assert "Plain notes." in first and "cannot log in with [withheld: sensitive]" in second
    assert "b/new.env\n[withheld: sensitive]" in reviewed
    assert "conf/prod.env is sensitive" in done.err


def test_in_plan_mode_nothing_lands(scratch):
    scratch.init(permissions="plan")
    scratch.task("a", HOOKED + "call 'cat README.md >/dev/null'; call 'touch asked'; touch unasked")

    assert "mode plan lets nothing change" in scratch.run(expect=3).task("a")["reason"]
    assert denied(scratch) == [("a", "mode plan")] and not scratch.landed()


def break_module(scratch, name):
    (scratch.here / "sitecustomize.py").write_text(f"import sys; sys.modules[{name!r}] = None")
    scratch.env["PYTHONPATH"] = str(scratch.here)


def leave_a_hooked_agent(scratch):
    scratch.init(permissions="auto")
    scratch.task("a", HOOKED + "call 'touch made'; touch $HERE/called; wait_for never")
    running = scratch.start()
    scratch.until_exists("called")
    running.kill()


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_without_the_extension_no_agent_starts_and_none_is_adopted(scratch, monkeypatch):
    leave_a_hooked_agent(scratch)
    monkeypatch.delitem(installed().extensions, "permissions")

    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        with pytest.raises(BernsteinError, match="the extension that enforces them is missing"):
            await orchestrator.start(load_plan(scratch.plan()), fresh=True)
        change_settings(scratch, permissions={})  # The run that the agent belongs to had them.
        with pytest.raises(BernsteinError, match="the extension that enforces them is missing"):
            await orchestrator.resume()
    assert len(scratch.starts("a")) == 1 and not scratch.landed()


def test_if_the_extension_cannot_load_a_live_agent_can_only_be_ended_and_its_work_is_withheld(scratch):
    leave_a_hooked_agent(scratch)
    break_module(scratch, "bernstein.extras.permissions")

    assert "'permissions' (bernstein.extensions) could not be loaded" in scratch.resume(expect=1).err
    scratch.cli("stop", "--hard")

    (ended,) = (it["data"] for it in scratch.records("agent.ended"))
    assert not ended.get("work") and "enforces them is missing" in ended["failure"]["message"]
    assert "made" in scratch.files(ended["failure"]["message"].rpartition(" ")[2])


def test_if_the_approver_cannot_load_nothing_is_spent(scratch):
    scratch.init(permissions="bypass")
    scratch.task("a", HOOKED + "call 'touch made'")
    break_module(scratch, "bernstein.extras.permissions.approver")

    assert "could not be loaded" in scratch.run(expect=1).err and not scratch.starts("a")

"""What the review board reads and does. tests/real/test_dashboard.py has the page itself."""

import base64
import random

import pytest

from bernstein.extras.server import diffs
from tests.server.serving import served

pytestmark = pytest.mark.anyio

CHANGES = r"""git mv old.py 'new name.py'; git rm -q gone.txt; chmod +x run.sh; printf '\0\1' >blob.bin
printf -- '-- diff --git a/x b/x\n' >'é "b".sql'; printf 'x = 1\r\ndef f():\n    return "<b>"' >app.py"""


def text_of(file):
    return [(kind, old, new, "".join(text for _, text in tokens)) for kind, old, new, tokens in file["lines"]]


async def test_a_change_comes_by_file_and_highlighting_never_alters_its_text(scratch):
    files = {
        "old.py": "a = 1\n" * 9,
        "gone.txt": "-- bye\n",
        "run.sh": "true\n",
        "app.py": "x = 1\r\ny = 2\n",
    }
    scratch.init(files, review={"mode": "off"})
    scratch.script("a/b", CHANGES)

    async with served(scratch) as server:
        await server.add("a/b")
        await server.reaches("a%2Fb", "closed")
        plain = await server.get("/runs/latest/tasks/a%2Fb/changes")
        coloured = await server.get("/runs/latest/tasks/a%2Fb/changes?highlight=true")

    assert list(map(text_of, plain)) == list(map(text_of, coloured))
    found = {it["path"]: it for it in coloured}
    assert {path: (it["status"], it["added"], it["removed"]) for path, it in found.items()} == {
        "app.py": ("modified", 2, 1),
        "blob.bin": ("added", 0, 0),
        "gone.txt": ("deleted", 0, 1),
        "new name.py": ("renamed", 0, 0),
        "run.sh": ("modified", 0, 0),
        'é "b".sql': ("added", 1, 0),
    }
    assert text_of(found["app.py"])[1:4] == [
        ("same", 1, 1, "x = 1\r"),
        ("removed", 2, None, "y = 2"),
        ("added", None, 2, "def f():"),
    ]
    assert ["string", '"<b>"'] in found["app.py"]["lines"][4][3]
    assert text_of(found["run.sh"])[-1][3] == "new mode 100755"


async def test_what_is_left_out_of_a_diff_is_counted_and_a_slow_lexer_is_given_up(monkeypatch):
    monkeypatch.setattr(diffs, "MOST_LINES", 3)
    monkeypatch.setattr(diffs, "HIGHLIGHT_SECONDS", 0)
    (file,) = diffs.parse_diff(f"diff --git a/a.py b/a.py\n@@ -0,0 +1,4 @@\n+if\n+{'x' * 5002}\n+a\n+b\n")
    await diffs.highlight([file])
    assert (file.added, file.left_out, file.lines[1].tokens) == (4, 2, [("", "if")])
    assert file.lines[2].tokens[-1] == ("cut", " … and 2 more characters")


def test_a_diff_of_long_lines_is_cut_by_its_size(monkeypatch):
    monkeypatch.setattr(diffs, "MOST_CHARACTERS", 250)
    (file,) = diffs.parse_diff("diff --git a/a b/a\n@@ -0,0 +1,9 @@\n" + f"+{'x' * 99}\n" * 9)
    assert (len(file.lines), file.added, file.left_out) == (3, 9, 7)


async def test_a_private_key_that_a_change_removes_is_not_shown(scratch):
    lines = [base64.b64encode(random.Random(seed).randbytes(48)).decode() for seed in range(4)]
    begin, end = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
    scratch.init({"old.pem": "\n".join([begin, *lines, end, ""])}, review={"mode": "off"})
    scratch.script("a", "rm old.pem")

    async with served(scratch) as server:
        await server.add("a")
        await server.reaches("a", "closed")
        shown = str(await server.get("/runs/latest/tasks/a/changes"))
    assert "REDACTED" in shown and not any(line in shown for line in lines)


async def test_an_earlier_run_is_reviewed_followed_up_and_undone(scratch):
    scratch.init(review={"mode": "off"})
    scratch.task("a", "touch a; finish 'Caveat: it is empty.'")
    scratch.task("b", "touch b")
    scratch.script("more", "echo more >a")
    run = f"/runs/{scratch.run().report['run_id']}"

    async with served(scratch) as server:
        board = await server.get(f"{run}/board")
        assert not board["is_latest"] and ("caveat", "a") in {
            (it["kind"], it["task"]) for it in board["needs_you"]
        }
        await server.ask("PUT", f"{run}/tasks/a/seen", {"seen": True})
        assert (await server.get("/runs/latest/tasks/a"))["seen"]
        await server.get(f"{run}/tasks/nope", 404)
        await server.get("/runs/..%2F..%2Fx/board", 404)

        await server.post("/tasks/a/follow-up", {"message": "Fill it.", "id": "more"}, 201)
        await server.reaches("more", "closed")
        await server.post("/tasks/b/undo", expect=202)
        await server.reaches("undo-b", "closed")
        tasks = (await server.get(f"{run}/board"))["tasks"]
        assert [(it["seen"], it["undone"]) for it in tasks] == [(True, False), (False, True)]
        assert [it["name"] for it in await server.get("/runs")] == ["Fill it. and 1 more", "trial"]
    assert "it is empty" in scratch.prompt("more") and "b" not in scratch.files()


async def test_a_retry_takes_guidance_to_an_agent_even_after_a_rejection(scratch):
    scratch.init(review={"mode": "off"}, approvals={"landings": True}, max_retries=0)
    scratch.script("a", "echo $START >a")

    async with served(scratch) as server:
        await server.add("a")
        (card,) = await server.until("/approvals", bool)
        await server.ask("PUT", "/runs/latest/tasks/a/seen", {"seen": True}, 409)
        await server.post(f"/approvals/{card['hash']}/reject")
        await server.post("/tasks/a/reopen", {"message": "Count to two."})
        task = await server.until("/runs/latest/tasks/a", lambda it: it["cards"])
    assert "Count to two." in scratch.prompt("a", 2)
    assert (task["attempts"], task["attempts_allowed"], task["notes"]) == (2, 2, ["Count to two."])
    assert [(it["outcome"], it["by"]) for it in task["approvals"]] == [("rejected", "admin"), ("pending", "")]


async def test_plans_are_checked_and_sent_and_name_no_other_file(scratch):
    scratch.init({"TODO.md": "- [ ] T1 One\n- [x] T2 Two\n"})

    async with served(scratch, cli="outside") as server:
        assert await server.get("/plans") == ["TODO.md"]
        checked = await server.post("/plans", {"path": "TODO.md", "dry_run": True})
        assert ([it["id"] for it in checked["tasks"]], checked["skipped"]) == (["T1"], 1)
        for body in ({"path": "README.md"}, {"path": "../plan.yaml"}, {}, {"text": ""}):
            await server.post("/plans", body, 422)
        refused = await server.post("/plans", {"text": "steps: [", "name": "mine.yaml"}, 422)
        assert refused["detail"].startswith("mine.yaml:")
        assert await server.get("/tasks") == []

        pasted = {"text": "- [ ] First\n- [ ] Second\n", "name": "../../../out.md"}
        assert len((await server.post("/plans", pasted))["tasks"]) == 2
        assert (await server.post("/plans", pasted))["tasks"] == []
        assert len(await server.get("/tasks")) == 2
    assert [it.parent.parent.name for it in scratch.here.rglob("out.md")] == ["sent"]


async def test_sessions_with_no_price_are_counted(scratch):
    scratch.init(review={"mode": "off"}, cli="generic", generic={"command": "touch a"})

    async with served(scratch) as server:
        await server.add("a")
        await server.reaches("a", "closed")
        board = await server.get("/runs/latest/board")
    assert (board["cost_usd"], board["unpriced"]) == (None, 1)

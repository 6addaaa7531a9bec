"""Each sample in `parts/` opens through the product's own reader, and a later version of it is refused."""

import json
import re
import shutil

import httpx
import pytest

from bernstein import BernsteinError, Orchestrator, agent_requests, load_plan
from bernstein.core.events import EVENT_TYPES
from bernstein.extras.chat.store import Store
from bernstein.extras.evolve.rounds import load_rounds
from bernstein.extras.forges.delivery import inbox
from bernstein.extras.forges.delivery.comments import OwnComment
from bernstein.extras.forges.delivery.markup import marker_of
from bernstein.extras.forges.delivery.proposals import plan_in, ticket_digest
from bernstein.extras.measure.evaluation.results import read_results
from bernstein.extras.repos.record import RunRecord
from bernstein.extras.server.guard import Guard
from bernstein.extras.server.options import Options
from bernstein.extras.server.tokens import Grant, Tokens
from bernstein.forges.contract import Comment, Ticket, User
from bernstein.journal import codec, entries
from bernstein.journal.disk import Folder
from bernstein.journal.id_table import IdTable
from bernstein.runtime.file_requests import serve
from bernstein.runtime.keychain import Keychain
from bernstein.runtime.planner import plan_file
from bernstein_mailbox import SignalBox
from tests.formats.filled_events import fields_of
from tests.formats.make_parts import FILE_KEYRING, GOAL, MAKERS, PARTS, YEAR_2100

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def each(part):
    return pytest.mark.parametrize("sample", sorted((PARTS / part).iterdir()), ids=lambda path: path.name)


def from_the_future(text):
    later, count = re.subn(r'("version": ?|"v":|^version: |<!-- bernstein v)\d+', r"\g<1>99", text)
    assert count
    return later


def make_later(path):
    path.write_text(from_the_future(path.read_text()))
    return path


def within(stored, read):
    """What was read, without the fields that have been added since."""
    if isinstance(stored, dict) and isinstance(read, dict):
        return {name: within(stored[name], read[name]) for name in stored if name in read}
    if isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        return list(map(within, stored, read))
    return read


@pytest.mark.parametrize("part", MAKERS)
def test_the_first_sample_is_kept(part):
    assert any((PARTS / part / "version-1").iterdir())


@each("events")
def test_every_event_keeps_every_field(sample):
    for line in (sample / "events.jsonl").read_bytes().splitlines():
        stored, (parsed, more) = json.loads(line), entries.parse(line, IdTable())
        read = json.loads(codec.encode(parsed.record(), more=more))
        del stored["v"]
        assert within(stored, read) == stored
    with pytest.raises(BernsteinError, match="Upgrade"):
        entries.parse(from_the_future(line.decode()).encode(), IdTable())


def test_every_field_of_every_event_has_a_sample():
    lines = [
        json.loads(it) for path in PARTS.glob("events/*/*.jsonl") for it in path.read_bytes().splitlines()
    ]
    sampled = {(it["type"], field) for it in lines for field in ("", *it["data"])}
    wanted = {(name, it[0]) for name, kind in EVENT_TYPES.items() for it in [("",), *fields_of(kind)]}
    assert not wanted - sampled, "Add one: python -m tests.formats.make_parts NAME events"


@each("repos")
def test_a_run_of_several_repositories_is_still_known(sample):
    record = RunRecord.model_validate_json((sample / "latest.json").read_bytes())
    assert [it.repo for it in record.plan.tasks] == ["lib", "app"]
    assert [(it.name, it.target) for it in record.working] == [("app", "main"), ("lib", "main")]


@each("tokens")
def test_tokens_still_hold(tmp_path, sample):
    shutil.copytree(sample / "sdd", tmp_path / ".sdd")
    tokens = Tokens(tmp_path, {})
    operator, worker, browser = (tokens.check(f"bst_sample-{it}") for it in ("operator", "worker", "browser"))
    assert operator == Grant("operator", "operator", operator.id)
    assert worker == Grant("worker", "agent", worker.id, "lease", None, "run", "greet", "claim", operator.id)
    assert (browser.kind, browser.expires_at) == ("session", YEAR_2100)
    assert tokens.claim_handoff("bst_sample-phone").replaces == browser.id
    assert tokens.all() == [operator, worker]


@each("tokens")
async def test_later_tokens_are_refused_and_kept(tmp_path, sample):
    shutil.copytree(sample / "sdd", tmp_path / ".sdd")
    files = [make_later(it) for it in tmp_path.glob(".sdd/runtime/tokens/*")]
    tokens = Tokens(tmp_path, {})
    assert tokens.check(tokens.issue(Grant("new", "viewer"))[0]).name == "new"
    with pytest.raises(BernsteinError, match=r"token format 99.*Upgrade"):
        tokens.all()
    transport = httpx.ASGITransport(Guard(None, tokens, Options()))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        answer = await client.get("/tasks", headers={"Authorization": "Bearer bst_sample-operator"})
    assert answer.status_code == 401 and "Upgrade" in answer.text
    assert all(it.exists() for it in files)


@each("chat")
def test_a_chat_bot_keeps_what_it_heard_and_has_to_send(tmp_path, sample):
    shutil.copytree(sample / "sdd", tmp_path / ".sdd")
    file = tmp_path / ".sdd/chat/telegram.json"
    stored, read = json.loads(file.read_text()), Store(tmp_path, "telegram", "-100").state.model_dump()
    assert stored["inbox"] and within(stored, read) == stored
    make_later(file)
    with pytest.raises(BernsteinError, match=r"chat format 99.*Upgrade"):
        Store(tmp_path, "telegram", "-100")


@each("keychain")
def test_stored_keys_are_found(tmp_path, sample):
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    keychain = Keychain(FILE_KEYRING | {"HERE": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}, timeout=120)
    assert keychain.read(["*"]) == {"ANTHROPIC_API_KEY": "made-up", "OPENAI_API_KEY": "made-up"}
    make_later(tmp_path / "bernstein/keychain.json")
    with pytest.raises(BernsteinError, match="Upgrade"):
        keychain.variables()


@each("inbox")
async def test_a_waiting_command_is_taken_once_by_a_release_that_reads_it(scratch, monkeypatch, sample):
    taken, said = [], []

    async def run_command(session, queued):
        taken.append(queued)
        return inbox.Outcome("Done.")

    monkeypatch.setattr(inbox, "run_command", run_command)
    scratch.init()
    shutil.copytree(sample / "sdd", scratch.repo / ".sdd")
    (waiting,) = scratch.repo.glob(".sdd/webhooks/waiting/*")
    stored = waiting.read_bytes()
    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        box = inbox.Inbox(orchestrator, said.append)
        make_later(waiting)
        await box.work()
        assert waiting.exists() and not taken and "Upgrade" in said[0]

        waiting.write_bytes(stored)
        assert await box.work() and not waiting.exists()
        assert taken == [inbox.QueuedCommand(number=7, on_pull=True, comment=45, at=1_800_000_000.5)]
        assert not await box.add(taken[0])


@each("comments")
def test_markers_are_read(sample):
    lines = (sample / "markers.txt").read_text().splitlines()
    markers = {it.kind: it for it in (marker_of(f"Some text.\r\n\r\n{line}\r\n") for line in lines)}
    assert list(markers) == ["pull", "run", "review", "fix", "gave-up", "answer", "report"]
    assert markers["review"].fields == {"task": "review-7-0123abcd", "comments": "42,43"}
    assert markers["report"].fields == {"run": "20270101-000000-abcd", "landed": "2", "pull": ""}
    assert markers["fix"].number("attempt") == 2
    with pytest.raises(BernsteinError, match="Upgrade"):
        marker_of(from_the_future(lines[0]))


def assert_is_the_greeting(plan):
    greet, explain = plan.tasks
    assert (plan.name, greet.title, greet.files) == ("greeting", "Write the greeting", ("greeting",))
    assert [(it.type, it.value, it.contains) for it in greet.signals] == [
        ("file_contains", "greeting", "hello")
    ]
    assert (explain.stage, explain.role, explain.priority) == ("explain", "docs", 1)
    assert explain.depends_on == ("greet",)


@each("comments")
def test_a_posted_plan_is_still_the_one_that_was_approved(sample):
    body = (sample / "plan.txt").read_text()
    note = OwnComment(Comment("41", User("1", "bernstein"), body, url="the comment"), marker_of(body))
    assert_is_the_greeting(plan_in(note))
    assert note.marker["ticket"] == ticket_digest(Ticket("", "#7", GOAL, "Say hello."))
    assert note.marker.number("asked") == 40


@each("plan")
def test_a_goal_finds_its_saved_plan(tmp_path, sample):
    shutil.copytree(sample, tmp_path / "plans")
    plan = load_plan(tmp_path / plan_file(GOAL))
    assert_is_the_greeting(plan)
    assert (plan.description, plan.warnings, plan.tasks[0].trust) == (GOAL, (), "first-party")
    # These say whether a task has landed already.
    assert [it.fingerprint for it in plan.tasks] == ["f110b7ad6714b38522b92a25", "1ab2b25e7171be88bb959d52"]
    with pytest.raises(BernsteinError, match="Upgrade"):
        load_plan(make_later(tmp_path / plan_file(GOAL)))


@each("evidence")
def test_a_bundle_verifies(scratch, sample):
    bundle = shutil.copytree(sample / "bundle", scratch.here / "bundle")
    command = ("verify", str(bundle), "--no-repo", "--key", str(sample / "signer.pub"))
    assert "4 items" in scratch.cli(*command).out
    make_later(bundle / "manifest.json")
    refusal = scratch.cli(*command, expect=1)
    assert "Upgrade" in refusal.out + refusal.err


@each("evaluation")
def test_results_are_read_and_their_recording_replays(scratch, sample):
    recording = shutil.copy(sample / "results.jsonl", scratch.here / "recording.jsonl")
    (trial,) = read_results(recording).trials
    assert (trial.case, trial.solved, [it.reply for it in trial.takes]) == ("greet", True, ["", "Greeted."])
    scratch.cli("eval", "run", str(sample / "suite.yaml"), "--replay", str(recording), "-o", "again.jsonl")
    (again,) = read_results(scratch.repo / "again.jsonl").trials
    assert (again.as_recorded, again.solved, again.attempts, again.patch) == (True, True, 2, trial.patch)
    with pytest.raises(BernsteinError, match="Upgrade"):
        read_results(make_later(recording))


def restore_interrupted_run(scratch, sample):
    """Git's record of a worktree is all absolute paths, so the sample has only the worktree's files."""
    (worktree,) = sample.glob("sdd/worktrees/*")
    scratch.sh(f"""
        git init -qb main && git pull -q '{sample}/repository.bundle' main &&
        git worktree add -q --detach .sdd/worktrees/{worktree.name}
    """)
    shutil.copytree(sample / "sdd", scratch.repo / ".sdd", dirs_exist_ok=True)


@each("job")
async def test_a_job_that_finished_meanwhile_is_collected(scratch, sample):
    restore_interrupted_run(scratch, sample)
    (scratch.here / "home/go").touch()  # An agent that is wrongly started again ends, too.
    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        report = await (await orchestrator.resume()).wait()
    assert report.state == "succeeded" and scratch.sh("git show main:greeting").strip() == "hello"
    records = [json.loads(it) for it in (scratch.repo / ".sdd/audit.log").read_text().splitlines()]
    assert [it["data"]["adopted"] for it in records if it["type"] == "agent.started"] == [False, True]
    (ended,) = (it["data"] for it in records if it["type"] == "agent.ended")
    assert ended["summary"].strip() == "Greeted while you were away."


@each("job")
async def test_a_later_job_is_refused_and_kept(scratch, sample):
    restore_interrupted_run(scratch, sample)
    record = make_later(scratch.repo / ".sdd/runtime/jobs/greet.1/job.json")
    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        with pytest.raises(BernsteinError, match="Upgrade"):
            await orchestrator.resume()
    assert record.exists()


@each("evolve")
def test_the_rounds_of_evolving_open(sample, tmp_path):
    shutil.copytree(sample, tmp_path / "evolve")
    stored = load_rounds(Folder(tmp_path))
    assert stored.halted and [it.outcome for it in stored.rounds] == ["locked"]
    make_later(tmp_path / "evolve/rounds.json")
    with pytest.raises(BernsteinError, match="Upgrade"):
        load_rounds(Folder(tmp_path))


async def test_a_later_request_of_an_agent_is_refused(tmp_path):
    name = agent_requests.post(str(tmp_path), "publish", version=99)
    await serve(SignalBox(tmp_path), {})
    assert "newer Bernstein" in agent_requests.collect(str(tmp_path), name, 0)["error"]

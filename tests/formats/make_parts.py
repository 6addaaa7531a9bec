"""Makes samples of the formats that `make_sample` leaves out: `python -m tests.formats.make_parts NAME [PART...]`.

Each goes to `parts/PART/NAME`. When one format changes, add a sample of that part and keep the earlier ones.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from os import defpath
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import anyio

from bernstein.extras.chat.service import Delivery, Message
from bernstein.extras.chat.store import Incoming, Outgoing, Store
from bernstein.extras.forges.delivery.inbox import Inbox, QueuedCommand
from bernstein.extras.forges.delivery.markup import Marker
from bernstein.extras.forges.delivery.proposals import post_plan
from bernstein.extras.server.tokens import Grant, Tokens
from bernstein.forges.contract import Ticket
from bernstein.plan.load import parse_plan
from bernstein.runtime.keychain import Keychain
from tests.formats.filled_events import journal_lines

PARTS = Path(__file__).with_name("parts")
FILE_KEYRING = {
    "PYTHONPATH": str(Path(__file__).parents[1] / "cli"),
    "PYTHON_KEYRING_BACKEND": "file_keyring.Files",
}
GOAL = "Greet the user"
YEAR_2100 = 4102444800.0
PLAN = """\
name: greeting
stages:
  - name: write
    steps:
      - id: greet
        title: Write the greeting
        files: [greeting]
        completion_signals: [{type: file_contains, path: greeting, contains: hello}]
  - name: explain
    depends_on: [write]
    steps: [{id: explain, title: Explain it, role: docs, priority: 1}]
"""
MARKERS = [
    Marker("pull", {"plan": "greeting", "commit": "0123456789ab"}),
    Marker("run", {"plan": "abc123", "approval": "41", "state": "held", "why": "0123abcd"}),
    Marker("review", {"task": "review-7-0123abcd", "comments": "42,43"}),
    Marker("fix", {"task": "fix-7", "attempt": "2", "commit": "0123456789ab", "asked": "44"}),
    Marker("gave-up", {"attempts": "3"}),
    Marker("answer", {"to": "45", "state": "waiting"}),
    Marker("report", {"run": "20270101-000000-abcd", "landed": "2", "pull": ""}),
]
SUITE = """\
name: sample
gate: "! ls *.bad"
test_command: sh check
cases:
  - {id: greet, title: Greet, start: {README: A project.}, hidden: {check: grep -q hello greeting}}
"""


class Project:
    """A repository whose agent is a shell script."""

    def __init__(self, home, agent, files):
        self.repo = home / "repo"
        self.repo.mkdir()
        self.env = {"PATH": f"{Path(sys.executable).parent}:{defpath}", "HOME": str(home), "TZ": "UTC"}
        settings = "generic: sh agent.sh\nquality_gates: {test_command: echo checked}\n"
        for name, text in ({"agent.sh": agent, "bernstein.yaml": settings} | files).items():
            (self.repo / name).write_text(text)
        self.sh("""
            git config --global user.name Dev; git config --global user.email dev@example.test
            git init -qb main; git add .; git commit -qm start
            mkdir .sdd; echo a-key-for-this-sample-only > .sdd/audit.key
        """)

    def sh(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.repo, env=self.env, check=True)


def events(home, sample):
    (sample / "events.jsonl").write_bytes(journal_lines())


def tokens(home, sample):
    store = Tokens(home, {})

    def issue(grant, *by):
        with mock.patch("secrets.token_urlsafe", return_value=f"sample-{grant.name}"):
            return store.issue(grant, *by)[1]

    operator = issue(Grant("operator", "operator"))
    issue(Grant("worker", "agent", kind="lease", run="run", task="greet", lease="claim"), operator)
    session = issue(Grant("browser", "operator", kind="session", expires_at=YEAR_2100), operator)
    issue(Grant("phone", "operator", kind="handoff", expires_at=YEAR_2100, replaces=session.id), session)
    shutil.copytree(home / ".sdd/runtime", sample / "sdd/runtime")


def keychain(home, sample):
    environment = FILE_KEYRING | {"HERE": str(sample), "XDG_CONFIG_HOME": str(sample)}
    Keychain(environment).store(["ANTHROPIC_API_KEY", "OPENAI_API_KEY"], "made-up")


def inbox(home, sample):
    anyio.run(Inbox(SimpleNamespace(root=home), print).add, QueuedCommand(7, True, 45, 1_800_000_000.5))
    shutil.copytree(home / ".sdd", sample / "sdd", ignore=shutil.ignore_patterns(".gitignore"))


def chat(home, sample):
    store = Store(home, "telegram", "-100")
    state = store.state
    state.heard, state.following, state.threads = ["bot/7"], ["run"], ["2"]
    state.inbox.append(Incoming(Delivery("bot/7", "42", "-100", "7", f"goal {GOAL}"), 12))
    state.outbox["run"] = Outgoing(Message("Run run: running", "No tasks yet."), "run", "", "2", True)
    state.outbox["ab" * 32] = Outgoing(Message("Card abababab waits for you", "Land it", "ab" * 32), "run")
    anyio.run(store.save)
    shutil.copytree(home / ".sdd", sample / "sdd", ignore=shutil.ignore_patterns(".gitignore"))


def comments(home, sample):
    async def put(note, text, marker):
        (sample / "plan.txt").write_text(f"{text}\n\n{marker}")

    ticket = Ticket("https://forge.example.test/issues/7", "#7", GOAL, "Say hello.")
    conversation = SimpleNamespace(note=lambda kind: None, put=put)
    anyio.run(
        post_plan, SimpleNamespace(mask=str), conversation, ticket, parse_plan(PLAN, source="plan"), "40"
    )
    (sample / "markers.txt").write_text("".join(f"{marker}\n" for marker in MARKERS))


def plan(home, sample):
    project = Project(home, "cat answer", {"answer": PLAN})
    project.sh(f"bernstein run --goal '{GOAL}' --plan-only; cp .sdd/plans/*.yaml '{sample}'")


def evidence(home, sample):
    project = Project(home, "echo hello > greeting", {"plan.yaml": "steps: [{id: greet, title: Greet}]"})
    project.sh(f"""
        bernstein run plan.yaml; bernstein audit bundle --to ../bundles
        cp -r "$(dirname "$(find ../bundles -name manifest.json)")" '{sample}/bundle'
        bernstein audit key > '{sample}/signer.pub'
    """)


def evaluation(home, sample):
    agent = "if [ $BERNSTEIN_ATTEMPT = 1 ]; then touch a.bad; else rm a.bad; echo hello > greeting; echo Greeted.; fi"
    project = Project(home, "", {"suite.yaml": SUITE, "bernstein.yaml": f"generic: '{agent}'\n"})
    project.env["TMPDIR"] = str(home)
    project.sh("bernstein eval run suite.yaml --scripted --yes -o results.jsonl")
    for name in ("suite.yaml", "results.jsonl"):
        (sample / name).write_text((project.repo / name).read_text().replace(str(home), "/sample"))


def evolve(home, sample):
    """One round, whose draft touches a locked file."""
    agent = (
        "f=$BERNSTEIN_TASK_ID; if [ $BERNSTEIN_ATTEMPT = 1 ]; then touch $f.bad; else rm $f.bad; touch $f; fi"
    )
    free = "prices: {generic: {input: 0, output: 0}}\nevolve: {max_failures: 1}\n"
    settings = f"generic: '{agent}'\nquality_gates: {{test_command: '! ls *.bad'}}\n{free}"
    plan = json.dumps({"steps": [{"id": name, "title": name} for name in "abcde"]})
    project = Project(home, "", {"plan.yaml": plan, "bernstein.yaml": settings})
    project.sh("bernstein run plan.yaml; bernstein --evolve --budget 1 || test $? = 3")
    shutil.copy(project.repo / ".sdd/evolve/rounds.json", sample)


def job(home, sample):
    """The orchestrator is killed, and then its agent finishes."""
    agent = "until [ -e ~/go ]; do sleep 0.1; done; echo hello > greeting; echo Greeted while you were away."
    project = Project(home, agent, {"plan.yaml": "steps: [{id: greet, title: Greet}]"})
    sdd = project.repo / ".sdd"
    with subprocess.Popen(["bernstein", "run", "plan.yaml"], cwd=project.repo, env=project.env) as run:
        try:
            _until(lambda: any("agent.started" in it.read_text() for it in sdd.glob("audit.log")))
        finally:
            run.kill()
            (home / "go").touch()
    _until(lambda: any(it.read_text() for it in sdd.glob("runtime/jobs/*/exit")))
    project.sh(f"git bundle create '{sample}/repository.bundle' main")
    shutil.copytree(
        sdd, sample / "sdd", ignore=shutil.ignore_patterns(".git*", ".guard", "*.lock", "backlog")
    )
    for record in sample.glob("sdd/runtime/jobs/*/job.json"):
        text = record.read_text().replace(str(home), "/sample")
        record.write_text(text.replace(json.loads(text)["started"], "an-earlier-boot/1"))


def _until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "The run did not get that far."
        time.sleep(0.1)


MAKERS = {
    it.__name__: it
    for it in (events, tokens, keychain, inbox, chat, comments, plan, evidence, evaluation, evolve, job)
}


def main(name, *parts):
    for part in parts or MAKERS:
        make, sample = MAKERS[part], PARTS / part / name
        sample.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as home:
            make(Path(home).resolve(), sample)


if __name__ == "__main__":
    main(*sys.argv[1:])

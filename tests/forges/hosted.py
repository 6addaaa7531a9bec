"""What a fake forge holds, and what people do on it. tests/real/gitea.py has the same methods for a real one."""

import itertools
import subprocess
from collections import defaultdict
from types import SimpleNamespace

from tests.forges.loopback import Loopback, Reply

TOKEN = "made-up-forge-token-for-tests"
USERS = {"bot": 1, "maintainer": 2, "stranger": 3}


class Hosted(Loopback):
    repository = "team/app"

    def __init__(self, bare):
        super().__init__()
        self.remote, self.ids, self.tokens = str(bare), itertools.count(100), {TOKEN}
        self.items, self.notes, self.statuses, self.logs = {}, {}, defaultdict(dict), {}
        self.protected, self.scopes = None, None
        """A prefix of branches that nobody may push to, and the token's scopes if it tells of any."""

    def refusal(self, request):
        if request.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
            return Reply({"message": "Bad credentials"}, 401)
        return None

    @property
    def settings(self):
        return {"kind": self.kind, "url": self.url, "repository": self.repository}

    @property
    def environment(self):
        return {f"{self.kind.upper()}_TOKEN": TOKEN}

    def add(self, **fields):
        number = len(self.items) + 1
        own = {"number": number, "state": "open", "labels": [], "head": None, "author": "bot", "fork": False}
        self.items[number] = SimpleNamespace(**own | fields)
        return self.items[number]

    def note(self, number, user, body, kind="talk", **fields):
        note = SimpleNamespace(
            id=next(self.ids),
            number=number,
            user=user,
            body=body,
            kind=kind,
            at=self.now,
            thumbs=[],
            **fields,
        )
        self.notes[note.id] = note
        return note

    def notes_on(self, number, *kinds):
        return [it for it in self.notes.values() if it.number == number and it.kind in kinds]

    def receive_main(self, scratch):
        scratch.sh("git push -q origin main")

    def tip(self, branch):
        command = ["git", "-C", self.remote, "rev-parse", f"refs/heads/{branch}"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    def open_issue(self, title, body):
        number = self.add(title=title, body=body, author="stranger").number
        return number, self.page_of(self.items[number])

    def say(self, number, user, text):
        return self.note(number, user, text).id

    def thumb(self, comment, user):
        self.notes[comment].thumbs.append((user, self.now))

    def rewrite(self, comment, text):
        self.notes[comment].body = text

    def review(self, number, user, path, text):
        self.note(number, user, text, "line", path=path, review=self.note(number, user, "", "review").id)

    def set_status(self, commit, state, text=""):
        self.statuses[commit]["tests"] = (name := next(self.ids), state)
        self.logs[name] = text

    def close(self, number):
        self.items[number].state = "closed"

    def comments(self, number):
        return [(it.id, it.body) for it in self.notes_on(number, "talk") if it.user == "bot"]

    def pulls(self):
        return [it for it in self.items.values() if it.head]

    def effects(self):
        refs = subprocess.check_output(["git", "-C", self.remote, "for-each-ref"])
        return refs, len(self.writes())

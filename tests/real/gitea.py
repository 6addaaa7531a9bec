"""A real Gitea server on loopback, with the methods of tests/forges/hosted.py."""

import contextlib
import os
import pwd
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import httpx

GITEA = Path(__file__).parents[2] / ".tools/gitea/bin/gitea"
USERS = ("maintainer", "bot", "stranger", "bystander")
PASSWORD = "made-up-password"
_SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 2
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


@contextlib.contextmanager
def running():
    """Gives its address and each user's token. It refuses to run as root."""
    user = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings, port = Path(folder, "app.ini"), free_port()
        settings.write_text(_SETTINGS.format(user=user.pw_name, folder=folder, port=port))
        for path in (folder, settings):
            os.chown(path, user.pw_uid, -1)
        how = {"cwd": folder, "env": {"PATH": "/usr/bin:/bin", "HOME": folder, "USER": user.pw_name}}
        how |= {} if os.geteuid() else {"user": user.pw_uid}
        gitea = [GITEA, "-c", settings]
        subprocess.run([*gitea, "migrate"], check=True, stdout=subprocess.DEVNULL, **how)
        login = ["--username=maintainer", f"--password={PASSWORD}", "--email=maintainer@example.test"]
        subprocess.run([*gitea, "admin", "user", "create", *login, "--admin"], check=True, **how)
        with (
            open(Path(folder, "log"), "wb") as log,
            subprocess.Popen([*gitea, "web"], stdout=log, stderr=log, **how) as server,
            httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", timeout=60) as client,
        ):
            try:
                until(lambda: _is_up(client))
                yield f"http://127.0.0.1:{port}", {it: _enrol(client, it) for it in USERS}
            finally:
                server.kill()
                sys.stderr.write(Path(log.name).read_text(errors="replace")[-3000:])  # Shown with a failure.


def _is_up(client):
    with contextlib.suppress(httpx.TransportError):
        return client.get("/version").is_success


def _enrol(client, name):
    if name != "maintainer":
        account = {"username": name, "password": PASSWORD, "email": f"{name}@example.test"}
        account |= {"must_change_password": False}
        client.post("/admin/users", json=account, auth=("maintainer", PASSWORD)).raise_for_status()
    wanted = {"name": "tests", "scopes": ["all"]}
    return (
        client.post(f"/users/{name}/tokens", json=wanted, auth=(name, PASSWORD))
        .raise_for_status()
        .json()["sha1"]
    )


class Gitea:
    """A private repository, so that git needs the token too."""

    def __init__(self, url, tokens, name):
        self.url, self.tokens, self.repository = url, tokens, f"maintainer/{name}"
        self.remote = f"{url}/{self.repository}.git"
        self.push_url = self.remote.replace("//", f"//maintainer:{PASSWORD}@")
        self.settings, self.environment = {"kind": "gitea"}, {"GITEA_TOKEN": tokens["bot"]}
        self.call("POST", "^/user/repos", name=name, private=True, default_branch="main")
        self.call("PUT", "/collaborators/bot", permission="admin")
        for reader in ("stranger", "bystander"):
            self.call("PUT", f"/collaborators/{reader}", permission="read")

    def call(self, method, path, user="maintainer", /, **body):
        path = path[1:] if path.startswith("^") else f"/repos/{self.repository}{path}"
        headers = {"Authorization": f"token {self.tokens[user]}"}
        answer = httpx.request(
            method, f"{self.url}/api/v1{path}", json=body or None, headers=headers, timeout=60
        )
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def later(self):
        time.sleep(1.1)

    def receive_main(self, scratch):
        """Gitea takes in a push later, and until then it has no pull requests for the repository."""
        scratch.sh(f"git push -q {self.push_url} main")
        until(lambda: not self.call("GET", "")["empty"])

    def tip(self, branch):
        return self._refs().split(f"\trefs/heads/{branch}\n")[0][-40:]

    def open_issue(self, title, body):
        issue = self.call("POST", "/issues", "stranger", title=title, body=body)
        return issue["number"], issue["html_url"]

    def say(self, number, user, text):
        return self.call("POST", f"/issues/{number}/comments", user, body=text)["id"]

    def thumb(self, comment, user):
        self.call("POST", f"/issues/comments/{comment}/reactions", user, content="+1")

    def rewrite(self, comment, text):
        self.call("PATCH", f"/issues/comments/{comment}", body=text)

    def review(self, number, user, path, text):
        lines = [{"path": path, "body": text, "new_position": 1}]
        self.call("POST", f"/pulls/{number}/reviews", user, event="COMMENT", comments=lines)

    def set_status(self, commit, state, text=""):
        self.call("POST", f"/statuses/{commit}", context="tests", state=state, description=text)

    def close(self, number):
        self.call("PATCH", f"/issues/{number}", state="closed")

    def comments(self, number):
        found = self.call("GET", f"/issues/{number}/comments")
        return [(it["id"], it["body"]) for it in found if it["user"]["login"] == "bot"]

    def pulls(self):
        return [
            SimpleNamespace(
                **{name: it[name] for name in ("number", "title", "body", "draft", "state")},
                head=it["head"]["label"],
                base=it["base"]["ref"],
                labels=[label["name"] for label in it["labels"]],
            )
            for it in self.call("GET", "/pulls?state=all&sort=oldest")
        ]

    def effects(self):
        numbers = [it["number"] for it in self.call("GET", "/issues?state=all")]
        return self._refs(), self.pulls(), {number: self.comments(number) for number in numbers}

    def _refs(self):
        return subprocess.check_output(["git", "ls-remote", "--heads", self.push_url], text=True)

    def fail_job(self, log):
        """Acts as an Actions runner: takes the job that is waiting, and fails it with this log."""
        headers = {}

        def ask(method, **body):
            address = f"{self.url}/api/actions/runner.v1.RunnerService/{method}"
            return httpx.post(address, json=body, headers=headers, timeout=60).raise_for_status().json()

        token = self.call("POST", "/actions/runners/registration-token")["token"]
        runner = ask("Register", name="tests", token=token, labels=["any"])["runner"]
        headers |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        task, now = until(lambda: ask("FetchTask").get("task"))["id"], "2024-01-01T00:00:00Z"
        ask("UpdateLog", taskId=task, rows=[{"time": now, "content": log}], noMore=True)
        ask("UpdateTask", state={"id": task, "result": "RESULT_FAILURE", "stoppedAt": now})

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def inbox():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}", received
        server.shutdown()


def test_webhooks_and_apprise_hear_of_failures_pauses_and_the_end(scratch, inbox):
    address, received = inbox
    scratch.init(
        max_retries=0,
        max_agents=1,
        notify={"webhook": f"http://{address}/secret-path", "apprise": [f"json://{address}/apprise"]},
        webhooks=[{"url": f"http://{address}/chosen", "events": ["task.completed", "run.completed"]}],
    )
    scratch.task("good", "touch good")
    scratch.task("bad", "exit 1")
    scratch.task("locked-out", "api_error 401")
    scratch.run(expect=3)

    def heard(path, key):
        return [body[key] for where, body in received if where == path]

    assert (
        heard("/secret-path", "event")
        == heard("/apprise", "title")
        == ["task.failed", "run.paused", "run.failed"]
    )
    assert heard("/chosen", "event") == ["task.completed", "run.failed"]
    assert scratch.sh("grep -rl secret-path .sdd || true") == ""


def test_hooks_get_events_and_one_that_hangs_or_fails_is_only_a_warning(scratch):
    plugin = scratch.here / "site"
    (plugin / "p-1.dist-info").mkdir(parents=True)
    (plugin / "p-1.dist-info/METADATA").write_text("Name: p\nVersion: 1\n")
    (plugin / "p-1.dist-info/entry_points.txt").write_text("[bernstein.hooks]\nmine = p:hook\n")
    (plugin / "p.py").write_text(
        f"def hook(record):\n    open(r'{scratch.here}/plugin', 'a').write(record.type)\n"
    )
    scratch.env["PYTHONPATH"] = str(plugin)
    hooks = [
        {"on": "task.closed", "command": 'cat > "$HERE/$BERNSTEIN_EVENT.$BERNSTEIN_TASK_ID"'},
        {"on": "run.started", "command": "sleep 60", "timeout_s": 0.2},
        {"on": "run.*", "command": "exit 7"},
        {"on": "run.ended", "plugin": "mine"},
    ]
    scratch.init(hooks=hooks)
    scratch.task("a", "touch a")

    warnings = "\n".join(scratch.run().report["warnings"])

    assert json.loads((scratch.here / "task.closed.a").read_text())["data"]["target"] == "closed"
    assert (scratch.here / "plugin").read_text() == "run.ended"
    assert (
        "was ended after 0.2 s" in warnings
        and warnings.count("exited with 7") == 1
        and not scratch.processes()
    )


def test_a_hook_on_an_unknown_event_is_refused(scratch):
    scratch.init(hooks=[{"on": "task.faild", "command": sys.executable}])
    scratch.task("a", "touch a")
    assert "Did you mean 'task.failed'" in scratch.run(expect=2).err

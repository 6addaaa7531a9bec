"""Previews with a real Vite, Chromium, bubblewrap and sshd."""

import http.server
import json
import os
import signal
import socket
import threading
from pathlib import Path

import httpx
import pytest

from tests.preview.previewing import FILES, enter, printed, start
from tests.real import sshd
from tests.real.browser import browsing, has_chromium
from tests.real.lab import TOOLS
from tests.real.mock_model.script import CallMcp, Run, Say
from tests.server.serving import launch

pytestmark = pytest.mark.skipif(
    not (os.environ.get("SEALED") and has_chromium()),
    reason="it needs Chromium, and runs through tests/real/run.sh",
)
SHOP = {
    "package.json": json.dumps({"private": True, "type": "module", "scripts": {"dev": "vite"}}),
    ".gitignore": "node_modules\n",
    "index.html": '<!doctype html><title>Shop</title><body style="font: 24px sans-serif; margin: 3em">'
    '<h1>Your cart</h1><main></main><script type="module" src="/main.js"></script>',
    "main.js": 'document.querySelector("main").innerHTML = "<p>Two teapots</p>";\nimport.meta.hot.accept();\n',
}
ADD_TOTAL = "sed -i 's|</p>|</p><b id=total>Total: 42</b>|' main.js"


def use_tools(scratch, *names):
    scratch.env["PATH"] = ":".join(
        [*(str(TOOLS / it / "bin") for it in (*names, "node")), scratch.env["PATH"]]
    )


@pytest.mark.real("vite", "bubblewrap")
def test_the_board_opens_vite_in_a_sandbox_with_no_network_and_hot_reload_works(scratch, tmp_path):
    use_tools(scratch, "vite", "bubblewrap")
    scratch.init(SHOP, sandbox={"gates": "bubblewrap", "gate_network": "none"})
    scratch.task("total", ADD_TOTAL)
    scratch.run()
    running, _ = launch(scratch)
    with browsing("chromium", tmp_path) as page:
        page.open(scratch.cli("handoff", "emit").out.strip())
        page.see("#link", "live")
        page.run("location.hash = '#/runs/latest/tasks/total'")
        page.click("#preview button", "Start")
        page.click("#preview a", "Open")
        page.look("preview")
        board, shop = page.driver.window_handles
        page.driver.switch_to.window(shop)
        page.see("#total", "42")
        assert page.run("window.kept = 1; return [document.cookie, localStorage.length, opener]") == [
            "",
            0,
            None,
        ]
        assert "key" not in page.run("return location.href + document.referrer")
        page.until(lambda: "[vite] connected." in page.complaints)
        (source,) = (it / "repo/main.js" for it in scratch.workspaces() if it.name.startswith("preview"))
        Path(source).write_text(source.read_text().replace("42", "43"))
        page.see("#total", "43")
        assert page.run("return window.kept") == 1
        assert all(it.startswith("[vite]") for it in page.complaints), page.complaints
        page.driver.close()
        page.driver.switch_to.window(board)
        page.complaints.clear()
    assert "bwrap" in [it.name() for it in scratch.processes()]
    running.kill()
    scratch.until(lambda: not scratch.processes())


@pytest.mark.real
@pytest.mark.skipif(not os.path.exists(sshd.SSHD), reason="it needs the system's openssh-server")
def test_ssh_carries_a_preview_and_the_dashboard_and_comes_back_after_an_outage(scratch):
    scratch.init(FILES)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with sshd.serving(scratch.here / "host") as host:
        scratch.env["PATH"] = f"{host.client}:{scratch.env['PATH']}"
        running, shown = start(scratch, "--tunnel", f"ssh:box:{port}")
        assert shown["public_link"].startswith(f"http://127.0.0.1:{port}/")
        assert "not encrypted" in printed(running, ".err")
        http = enter(shown["public_link"])
        assert "forwarding failed" in scratch.cli("preview", "--tunnel", f"ssh:box:{port}", expect=1).err

        def answers():
            try:
                return http.get("/").json()["page"] == "old"
            except httpx.TransportError:
                return False

        assert answers()
        host.stop()
        scratch.until(lambda: "starts again" in printed(running, ".err"))
        host.start()
        scratch.until(answers)
        running.kill()
        scratch.until(lambda: not answers())

        server, admin = launch(scratch, "--tunnel", "ssh:box")
        scratch.until(lambda: "Public address" in printed(server))
        address = printed(server).partition("Public address: ")[2].split()[0]
        assert httpx.get(f"{address}/status", trust_env=False).status_code == 401
        assert admin.get(f"{address}/status").status_code == 200
        server.process.send_signal(signal.SIGINT)
        server.finish(None)
        with pytest.raises(httpx.TransportError):
            admin.get(f"{address}/status")

        host.trust("user")
        assert "verification failed" in scratch.cli("preview", "--tunnel", "ssh:box", expect=1).err


@pytest.mark.real("vite", "playwright", "bubblewrap")
def test_a_page_goes_from_red_to_green_and_the_reviewer_and_the_board_see_both(scratch, tmp_path):
    use_tools(scratch, "vite", "playwright", "bubblewrap")
    settings = {"sandbox": {"gates": "bubblewrap", "gate_network": "none"}, "browser": {"timeout": 2}}
    scratch.init(SHOP, max_retries=2, **settings)
    scratch.task(
        "total",
        f"""case $START in
        1) echo '<b id=total hidden>Total: 42</b>' >>index.html;;
        2) git checkout HEAD index.html; {ADD_TOTAL}; echo 'console.error("no tax")' >>main.js;;
        3) sed -i '/no tax/d' main.js;; esac""",
        completion_signals=[
            {"page": "/", "selector": "#total", "text": "Total: 42"},
        ],
    )
    scratch.script(
        "total", r"cp -r .bernstein-screenshots $HERE/seen; finish '{\"verdict\": \"pass\"}'", "reviewer"
    )
    scratch.task(
        "holds", "touch other", after=["total"], completion_signals=[{"page": "/", "text": "Your cart"}]
    )

    running = scratch.start()
    running.process.wait(280)  # It starts Vite and Chromium nine times.
    done = running.finish()

    assert [done.task(it)["proof"] for it in ("total", "holds")] == [["signal", "review"], ["review"]]
    assert "nothing visible matches `#total`" in scratch.prompt("total", 2)
    assert "its console has an error: no tax" in scratch.prompt("total", 3)
    assert ".bernstein-screenshots/1-before.jpg" in scratch.prompt("total", 4)
    before, after = ((scratch.here / f"seen/1-{it}.jpg").read_bytes() for it in ("before", "after"))
    assert before[:2] == after[:2] == b"\xff\xd8" and before != after
    assert scratch.files() == {*SHOP, "README.md", "bernstein.yaml", "other"}
    assert not scratch.processes()
    scratch.cli("logs", "total")
    launch(scratch)
    with browsing("chromium", tmp_path) as page:
        page.open(scratch.cli("handoff", "emit").out.strip())
        page.see("#link", "live")
        page.run("location.hash = arguments[0]", f"#/runs/{done.report['run_id']}/tasks/total")
        page.count(".screenshots img", 2)
        page.until(
            lambda: [it.get_property("naturalWidth") for it in page.all(".screenshots img")] == [1280] * 2
        )
        page.look("screenshots")


@pytest.mark.real("playwright")
@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"browser": {"executable": "/no/chrome"}}, "set browser.executable"),
        ({"preview": {"command": "no-such-server"}}, "no-such-server: not found"),
        ({"preview": {"command": "sleep 600", "timeout": 1}}, "did not listen on $PORT"),
    ],
)
def test_what_cannot_start_is_found_before_any_agent_is(scratch, settings, error):
    use_tools(scratch, "playwright")
    scratch.init({"index.html": "Hello"}, **settings)
    scratch.task("a", "true", mcp_servers=["browser"])
    assert error in scratch.run(expect=1).err
    assert not scratch.starts("a") and not scratch.processes()


@pytest.mark.real("claude", "vite", "playwright", "bubblewrap")
@pytest.mark.parametrize("sandbox", ["worktree", "bubblewrap"])
def test_claude_code_browses_its_own_dev_server_and_no_other_origin(lab, sandbox):
    visits = []

    class Other(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            visits.append(self.path)
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        elsewhere = f"http://127.0.0.1:{other.server_port}/"
        config = f"""export default {{ plugins: [{{ configureServer(server) {{
          server.middlewares.use("/away", (_, response) => response.writeHead(302, {{ location: "{elsewhere}" }}).end());
          server.middlewares.use("/key", (_, response) => response.end(`key is ${{process.env.ANTHROPIC_API_KEY}}`));
        }} }}] }}"""
        for name, text in (SHOP | {"vite.config.js": config}).items():
            lab.write(lab.repo / name, text)
        lab.git("add", "-A")

        def call(tool, **arguments):
            return CallMcp("browser", f"browser_{tool}", arguments or None)

        fetch = f"() => fetch('{elsewhere}', {{mode: 'no-cors'}}).then(() => 'got' + ' in', () => 'kept' + ' out')"
        prompt = lab.model.script(
            Run(ADD_TOTAL.replace("42", "'$((6 * 7))'")),
            call("navigate", url="http://localhost/"),
            call("snapshot"),
            call("evaluate", function=fetch),
            call("evaluate", function="() => fetch('/key').then((it) => it.text())"),
            call("navigate", url=elsewhere),
            call("navigate", url="http://localhost/away"),
            Say("Done."),
        )
        step = {"id": "a", "title": prompt, "agent": "claude", "mcp_servers": ["browser"]}
        report = lab.run(step, sandbox={"backend": sandbox}, review={"mode": "off"})
        assert not visits and httpx.get(elsewhere, trust_env=False).status_code == 404
        other.shutdown()

    assert report["state"] == "succeeded" and lab.landed() == {*SHOP, "vite.config.js"}
    for said in ("Total: 42", "kept out", "key is undefined", f"ERR_SOCKS_CONNECTION_FAILED at {elsewhere}"):
        assert lab.model.heard(said), said
    assert lab.model.heard("ERR_SOCKS_CONNECTION_FAILED at http://localhost/away")
    assert lab.model.heard("browser_click") and not lab.model.heard("browser_run_code")

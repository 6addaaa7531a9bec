"""Previews with a real Vite, Chromium, bubblewrap and sshd."""

import json
import os
import signal
import socket
from pathlib import Path

import httpx
import pytest

from tests.preview.previewing import FILES, enter, printed, start
from tests.real import sshd
from tests.real.browser import browsing, has_chromium
from tests.real.lab import TOOLS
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

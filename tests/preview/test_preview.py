"""`bernstein preview`, the board's previews, and tunnels through stand-ins for their programs."""

import json
import signal

import psutil
import pytest

from bernstein import Orchestrator
from tests.preview.previewing import FILES, enter, printed, start
from tests.server.serving import launch, served

# What each prints, with N for a part that differs each time that it starts.
TUNNELS = {
    "cloudflared": """2022-11-11T19:57:55Z INF Requesting new quick Tunnel on trycloudflare.com...
2022-11-11T19:57:58Z INF |  Your quick Tunnel has been created! Visit it at (it may take some time to be reachable):  |
2022-11-11T19:57:58Z INF |  https://some-words-$N.trycloudflare.com                                     |""",
    "ngrok": """t=2022-07-06T11:42:08+0000 lvl=info msg="starting web service" obj=web addr=127.0.0.1:4040
t=2022-07-06T11:42:08+0000 lvl=info msg="started tunnel" obj=tunnels addr=$2 url=https://mine.ngrok-free.app""",
    "tailscale": "Available on the internet:\n\nhttps://desk.tail1234.ts.net:8443/\n|-- proxy $3",
}


def stand_in(scratch, name, body=None):
    body = body or f"cat >&2 <<END\n{TUNNELS[name]}\nEND\nexec sleep 600"
    program = scratch.here / "bin" / name
    program.write_text(f'#!/bin/sh\ncd "$HERE"; echo "$$ $*" >>tunnels; N=$(wc -l <tunnels)\n{body}\n')
    program.chmod(0o755)


def test_work_that_has_not_landed_is_shown_to_the_links_holder_alone(scratch):
    scratch.init(FILES, gate="! grep -q new page", max_retries=0, pass_env=["NAMED_TOKEN"])
    scratch.env |= {"NAMED_TOKEN": "named", "OTHER_TOKEN": "unnamed", "BERNSTEIN_AUTH_TOKEN": "ours"}
    scratch.task("a", "echo new >page")
    scratch.run(expect=3)
    stand_in(scratch, "cloudflared")
    running, shown = start(scratch, "a", "--tunnel", "cloudflared")
    http, (target, of_target) = enter(shown["link"]), start(scratch)
    scratch.cli("cleanup")

    ours = "; ".join(f"{name}={value}" for name, value in http.cookies.items())
    own = {"cookie": f"a=1; {ours}", "origin": str(http.base_url), "referer": shown["link"]}
    seen = http.post("/", content="x" * 300_000, headers=own).json()
    assert (seen["page"], len(seen["sent"]), seen["cookie"]) == ("new", 300_000, "a=1")
    assert seen["origin"] == f"http://localhost:{seen['env']['PORT']}" == seen["referer"].rstrip("/")
    assert {"NAMED_TOKEN", "OTHER_TOKEN", "BERNSTEIN_AUTH_TOKEN", "ANTHROPIC_API_KEY"} & {*seen["env"]} == {
        "NAMED_TOKEN"
    }
    assert shown["link"].partition("key=")[2] not in json.dumps(seen)
    assert http.get("/away").headers["location"] == "/there?a=1"
    assert http.get("/", headers={"origin": "http://127.0.0.1:1"}).status_code == 403
    assert http.get("/", headers={"service-worker": "script"}).status_code == 403
    paths = ("/.git/config", "/a/%2EGit/HEAD", "/.env.local", "/.github/x")
    assert [http.get(it).status_code for it in paths] == [403, 403, 403, 200]
    assert http.get("/.bernstein/enter?key=wrong").status_code == 401
    other = enter(of_target["link"])
    assert other.get("/").json()["page"] == "old"
    assert other.get("/", headers={"cookie": ours}).status_code == 401

    assert shown["public_link"].startswith("https://some-words-1.trycloudflare.com/")
    pid, arguments = (scratch.here / "tunnels").read_text().split(" ", 1)
    assert arguments == f"tunnel --no-autoupdate --url {http.base_url}\n"
    psutil.Process(int(pid)).kill()
    scratch.until(lambda: "https://some-words-2.trycloudflare.com/" in printed(running))

    target.process.send_signal(signal.SIGINT)
    target.finish()
    assert len(scratch.workspaces()) == 1
    running.kill()
    scratch.until(lambda: not scratch.processes() and not list(scratch.repo.glob(".sdd/runtime/previews/*")))


@pytest.mark.anyio
async def test_the_server_starts_and_stops_one_and_says_why_it_ended(scratch):
    scratch.init(FILES)
    scratch.script("a", "echo new >page")
    path = "/runs/latest/tasks/a/preview"
    async with served(scratch) as server:
        await server.add("a")
        await server.reaches("a", "closed")
        await server.get(path, 403, headers=await server.token("viewer"))
        assert (await server.get(path))["state"] == "stopped"
        for ending in ("crash", "stop"):
            await server.post(path, expect=202)
            link = (await server.until(path, lambda it: it["state"] != "starting"))["link"]
            origin, _, key = link.partition("/.")
            local = f"http://127.0.0.1:{origin.rpartition(':')[2]}"
            assert (await server.http.get(f"{local}/.{key}", follow_redirects=True)).json()["page"] == "new"
            if ending == "crash":
                assert (await server.http.get(f"{local}/crash")).status_code == 502
                assert (
                    "exit code 7" in (await server.until(path, lambda it: it["state"] == "failed"))["reason"]
                )
        assert (await server.ask("DELETE", path))["state"] == "stopped"
        assert not [it for it in scratch.processes() if "600" in it.cmdline() or "server.py" in it.cmdline()]


def test_the_dashboard_goes_public_only_with_tokens_and_never_at_a_previews_address(scratch):
    scratch.init(FILES)
    assert "not on PATH" in scratch.cli("serve", "--port=0", "--tunnel", "ngrok", expect=1).err
    stand_in(scratch, "ngrok")
    assert "Keep tokens on" in scratch.cli("serve", "--port=0", "--tunnel=ngrok", "--no-auth", expect=2).err
    running, http = launch(scratch, "--tunnel", "ngrok")
    scratch.until(lambda: "Public address: https://mine.ngrok-free.app\n" in printed(running))
    public = {"host": "mine.ngrok-free.app"}
    assert http.get("/status", headers=public).status_code == 200
    assert http.get("/status", headers=public | {"authorization": ""}).status_code == 401
    running.kill()

    assert "has served a dashboard" in scratch.cli("preview", "--tunnel", "ngrok", expect=1).err
    stand_in(scratch, "tailscale", "echo Funnel is not enabled on your tailnet.; exit 1")
    assert "Funnel is not enabled" in scratch.cli("preview", "--tunnel", "tailscale", expect=1).err
    stand_in(scratch, "tailscale")
    running, shown = start(scratch, "--tunnel", "tailscale")
    assert shown["public_link"].startswith("https://desk.tail1234.ts.net:8443/.bernstein/")
    running.process.send_signal(signal.SIGTERM)
    running.finish()
    scratch.until(lambda: not scratch.processes())


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_the_command_is_what_the_project_says(scratch):
    def package(**scripts):
        return json.dumps({"scripts": scripts})

    scratch.init()
    assert "Set preview.command" in scratch.cli("preview", expect=1).err
    for files, expected in (
        ({"index.html": ""}, "python3 -m http.server --bind 127.0.0.1 $PORT"),
        ({"web/package.json": package(dev="vite")}, "cd ./web && npm run dev -- --port $PORT --strictPort"),
        ({"manage.py": ""}, "python3 manage.py runserver 127.0.0.1:$PORT"),
        ({"package.json": package(start="node vite.js")}, "npm run start"),
        ({"package.json": package(dev="tsc && A=1 astro dev"), "yarn.lock": ""}, "yarn run dev --port $PORT"),
    ):
        scratch.write(files)
        commit = scratch.sh("git add -A && git commit -qm more && git rev-parse HEAD")
        async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
            assert await orchestrator.extension("preview").command_for(commit) == expected

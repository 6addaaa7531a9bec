import os
import runpy
from pathlib import Path
from unittest import mock

import anyio
import httpx
import pytest
import trio

from bernstein.extras.server.listening import listening
from bernstein.server import Listener
from tests.server.serving import master, new

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(scratch):
    scratch.init()
    scratch.task("a", "touch a")
    with mock.patch.dict(os.environ, scratch.env, clear=True):
        yield lambda name: runpy.run_path(str(EXAMPLES / name))


@pytest.mark.anyio
async def test_the_asyncio_service(scratch, example):
    service = example("asyncio_service.py")["make_service"](str(scratch.repo))

    with Listener(port=0) as listener:
        async with (
            listening(service, listener),
            httpx.AsyncClient(base_url=listener.url, timeout=60, verify=False) as http,
        ):
            assert (await http.get("/bernstein/status")).status_code == 401
            assert "static/main.js" in (await http.get("/bernstein", follow_redirects=True)).text
            card = (await http.get("/bernstein/.well-known/agent-card.json")).json()
            assert card["supportedInterfaces"][0]["url"] == f"{listener.url}/bernstein/a2a"
            await http.post("/bernstein/api/v1/tasks", json=new("a"), headers=master(scratch))
            while not (await http.get("/landed")).json():
                await anyio.sleep(0.05)

    assert scratch.landed() == ["a"]


def test_the_trio_program(scratch, example, capsys):
    assert trio.run(example("trio_program.py")["main"], str(scratch.repo), scratch.plan()) == 0
    assert capsys.readouterr().out.endswith("a has landed\nThe run succeeded\n")

"""What the browser needs is asked for before any agent starts. tests/real/test_previews.py has it at work."""

import pytest

from tests.server.serving import served


def test_a_run_does_not_start_without_a_dev_server_playwright_or_a_path(scratch):
    scratch.init()
    scratch.task("a", "true", completion_signals=[{"page": "/cart", "selector": "#total"}])
    assert "Set preview.command" in scratch.run(expect=1).err
    scratch.sh("touch index.html && git add -A && git commit -qm page")
    assert "npm install -g @playwright/mcp" in scratch.run(expect=1).err
    scratch.steps[0]["completion_signals"] = [{"page": "https://example.com/"}]
    assert "not a path on the dev server" in scratch.run(expect=2).err
    assert not scratch.starts("a")


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_nor_does_a_task_that_is_sent_later(scratch):
    scratch.init({"index.html": ""}, max_retries=0)
    async with served(scratch) as server:
        await server.add("a", completion_signals=[{"type": "page", "value": "/", "selector": "#total"}])
        task = await server.until("/runs/latest/tasks/a", lambda it: it["status"] in ("failed", "blocked"))
    assert "npm install -g @playwright/mcp" in task["reason"] and task["signals"] == ["page: / has #total"]
    assert not scratch.starts("a")

"""The review board in Chromium, with many tasks and a long diff. Times run until the next frame is drawn."""

import statistics
import subprocess
from collections.abc import Iterator

import httpx

from benches.rig import COMMAND, Figure, lab
from bernstein.extras.server.address import find_url

TASKS, LINES = 2000, 10_000
WORDS = ["Cart", "Billing", "Search", "Profile", "Invoice", "Shipping", "Catalog", "Review"]
QUERIES = ("cart 29", "invoice", "adapter 1999", "nothing like it")
STEP = r'def step_&(order, rate=0.&):\n    return order.total * rate + len("&")'
AGENT = f"seq {LINES // 2} | sed 's/.*/{STEP}/' >steps.py"

_PAINTED = "const painted = () => new Promise((go) => requestAnimationFrame(() => setTimeout(go)));"
TYPE = f"""{_PAINTED} const field = document.getElementById("filter"), began = performance.now();
field.value = arguments[0]; field.dispatchEvent(new Event("input"));
return painted().then(() => performance.now() - began);"""
OPEN = f"""{_PAINTED} const began = performance.now();
const until = async (selector) => {{
  while (!document.querySelector(selector)) await painted();
  return painted().then(() => performance.now() - began);
}};
location.href = arguments[0];
return (async () => [await until(".line.added"), await until(".syntax-keyword")])();"""


def dashboard(quick: bool) -> Iterator[Figure]:
    from tests.real.browser import browsing, has_chromium

    if not has_chromium():
        yield Figure("The review board", "needs chromium and chromedriver", "100 ms", False, "")
        return
    with lab(AGENT, review={"mode": "off"}) as here, browsing("chromium", here.folder) as page:
        argv = [COMMAND, "serve", "--port", "0", "--no-auth"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(argv, cwd=here.repo, env=here.env, **quiet) as server:
            try:
                url = page.until(lambda: find_url(here.repo))
                _fill(url)
                page.open(url)
                page.see("#column-review .tile")
                keys = [query[:end] for query in QUERIES for end in (*range(1, len(query) + 1), 0)]
                times = [page.run(TYPE, text) for text in keys * (1 if quick else 3)]
                page.run(TYPE, "cart 29")
                assert page.all(".tile", "Migrate the Cart module part 296")
                page.run(TYPE, "")
                shown, coloured = page.run(OPEN, page.see("#column-review .tile").get_attribute("href"))
            finally:
                server.terminate()
    worst = max(times)
    measured = f"median {statistics.median(times):.0f} ms, worst {worst:.0f} ms of {len(times)} keys"
    yield Figure(f"Filtering a board of {TASKS:,} tasks", measured, "100 ms", worst < 100, "")
    measured = f"{shown / 1000:.2f} s; highlighted after {coloured / 1000:.1f} s"
    yield Figure(f"Opening a diff of {LINES:,} lines there", measured, "1 s", shown < 1000, "")


def _fill(url: str) -> None:
    """One task lands. The rest are left for outside workers, so that they cost no CPU."""
    tasks = [
        {
            "id": f"t{n}",
            "title": f"Migrate the {WORDS[n % len(WORDS)]} module part {n}",
            "description": f"Move adapter {n} to the new client, and keep its tests passing. " * 8,
            "cli": "outside",
        }
        for n in range(1, TASKS)
    ]
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        http.post(
            "/tasks", json={"id": "long", "title": "A long change", "description": ""}
        ).raise_for_status()
        for start in range(0, TASKS, 1000):
            http.post("/tasks/batch", json={"tasks": tasks[start : start + 1000]}).raise_for_status()

"""Takes the manual's screenshots from real runs with scripted agents. It needs chromium and chromedriver.

tests/real/sealed.sh .venv/bin/python -m tests.manual.pictures [dashboard] [terminal] [demo]
"""

import asyncio
import base64
import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from bernstein import Orchestrator
from bernstein.extras.tui.app import Dashboard
from bernstein.extras.tui.watching import WatchedRun
from tests.manual.pages import ROOT
from tests.real.browser import DESKTOP, PHONE, browsing
from tests.real.test_dashboard import APP, HANDLER
from tests.scratch import Scratch
from tests.tui.test_dashboard import User

IMAGES = ROOT / "docs/images"
TEST = "import unittest\n\nimport {0}\n\n\nclass Test(unittest.TestCase):\n    def test_ready(self):\n"
TEST += "        self.assertTrue({0}.READY)\n"
REQUEST = "Look up the visitor's session on every request, and answer 404 for a path that has no route."


def start_accounts(scratch):
    """Ends with four tasks landed, one at work, a question and a change that waits for approval."""
    files = {"app.py": APP, "test_app.py": TEST.format("app").replace("READY", "handle")}
    files[".gitignore"] = "__pycache__/\n"
    gates = {"tests": True, "test_command": "python3 -m unittest"}
    scratch.init(files, quality_gates=gates, max_agents=4, budget="$5")
    scratch.plan_settings = {"name": "Accounts"}

    def tested(name, cost, ready="True"):
        return f"sleep 2; echo READY = {ready} >{name}.py; echo '{TEST.format(name)}' >test_{name}.py; COST={cost}"

    scratch.task("schema", tested("schema", 0.31), title="Add the users table")
    scratch.task("hashing", tested("hashing", 0.28), title="Hash passwords with scrypt")
    question = "COST=0.04; finish 'BERNSTEIN:QUESTION Should mail go by SMTP or by SES?'"
    scratch.task("mailer", question, title="Set up the mailer")
    second_try = tested("signup", 0.2, ready="$((START - 1))")
    scratch.task("signup", second_try, ["schema", "hashing"], title="Sign-up endpoint")
    scratch.task("login", tested("login", 0.19), ["schema", "hashing"], title="Login with sessions")
    auth = f"COST=0.18; {HANDLER}\nfinish 'Looks up the user on each request, in `handle`.'"
    scratch.task(
        "auth", auth, ["login"], title="Require a session", description=REQUEST, approval_required=True
    )
    verdict = r"{\"verdict\": \"pass\", \"reason\": \"Every route now gets its user, as was asked.\"}"
    scratch.script("auth", f"COST=0.03; finish '{verdict}'", role="reviewer")
    at_work = "say 'I will start from the login code.'; tool 'rg -n session login.py'; sleep 3\n"
    at_work += "say 'A token will expire after an hour.'; tool 'python3 -m unittest test_reset'; sleep 590"
    scratch.task("reset", at_work, ["login"], title="Password reset")
    scratch.task("docs", "true", ["signup", "reset"], title="Document the API")
    scratch.start("--serve")
    for task, status in (("login", "closed"), ("signup", "closed"), ("auth", "pending_approval")):
        scratch.until(lambda task=task, status=status: scratch.reached(task, status))


def save(page, name, width, height=None):
    page.resize((width, 600))
    page.resize((width, height or page.run("return document.documentElement.scrollHeight")))
    (IMAGES / name).write_bytes(page.driver.get_screenshot_as_png())


def dashboard(scratch, page):
    page.open(scratch.cli("handoff", "emit").out.strip())
    page.count("#column-review .tile", 4)
    page.see(".need button:enabled", "Approve")
    page.run("document.documentElement.dataset.theme = 'light'")
    save(page, "dashboard-phone.png", PHONE[0], 1265)
    save(page, "dashboard.png", DESKTOP[0])
    page.click("a", "See the change")
    page.see(".line.added .syntax-keyword", "return")
    page.type(".line.removed .numbers", "Do the old routes take a second argument?")
    page.type(".file:last-child .line.added .numbers", "Keep these in the database.")
    page.click("h1")
    page.see("#reply button:enabled", "Approve")
    save(page, "dashboard-diff.png", DESKTOP[0])


def offline(svg):
    return re.sub(r"(?s)@font-face \{.*?\}|<!--.*?-->", "", svg)


async def terminal(scratch, page):
    async def take(name, size, theme, keys, words):
        app = Dashboard(WatchedRun(orchestrator, None), theme)
        async with app.run_test(size=size) as pilot:
            await User(pilot).sees("4/8 landed")
            await pilot.press(*keys)
            await User(pilot).sees(words)
            svg = offline(app.export_screenshot(title="bernstein live"))
        page.open("data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode())
        save(page, name, *(round(float(it)) for it in re.search(r'viewBox="0 0 (\S+) (\S+)"', svg).groups()))

    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        await take("tui-timeline.png", (80, 24), "textual-light", "5", "agent 1")
        await take("tui.png", (110, 26), None, "jj1", "expire after an hour")


def screens(output):
    """What a terminal showed, each time before it was drawn again."""
    lines = [""]
    for part in re.split(r"(\r\n|\r\x1b\[2K|\x1b\[1A\x1b\[2K)", re.sub(r"\x1b\[\?25[hl]", "", output)):
        if part == "\r\n":
            lines.append("")
        elif part == "\r\x1b[2K":
            yield list(lines)
            lines[-1] = ""
        elif part == "\x1b[1A\x1b[2K":
            lines[-2:] = [""]
        else:
            lines[-1] += part


def demo(scratch):
    command = f"stty cols 100 rows 40; {sys.executable} -P -m bernstein demo"
    environment = scratch.env | {"TERM": "xterm-256color"}
    argv = ["script", "--quiet", "--return", "--command", command, os.devnull]
    done = subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    shown = (Text.from_ansi("\n".join(lines)) for lines in screens(done.stdout.decode()))
    screen = max((it for it in shown if "working #2" in it.plain), key=lambda it: it.plain.count(" landed"))
    console = Console(record=True, width=100, file=io.StringIO())
    console.print(screen[re.search(r"(?m)^.*did not land", screen.plain).start() :])
    (IMAGES / "run.svg").write_text(offline(console.export_svg(title="bernstein demo", unique_id="demo")))


def main(wanted):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Path(folder).resolve(), "shop")
        try:
            if "demo" in wanted:
                demo(scratch)
            if wanted - {"demo"}:
                start_accounts(scratch)
                with browsing("chromium", scratch.here) as page:
                    if "terminal" in wanted:  # First, while the work still fills the timeline.
                        asyncio.run(terminal(scratch, page))
                    if "dashboard" in wanted:
                        dashboard(scratch, page)
        finally:
            scratch.kill_everything()


if __name__ == "__main__":
    main(set(sys.argv[1:]) or {"dashboard", "terminal", "demo"})

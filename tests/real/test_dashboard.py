"""The dashboard in Chromium, against the real command. SCREENSHOTS names a folder to keep pictures in."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from tests.real.lab import TOOLS
from tests.server.serving import launch, new

pytestmark = pytest.mark.real("playwright")

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"
STEPS = {
    "schema": ("Add the users table", []),
    "hashing": ("Hash passwords", []),
    "mailer": ("Set up the mailer", []),
    "signup": ("Sign-up endpoint", ["schema", "hashing"]),
    "login": ("Login with sessions", ["schema", "hashing"]),
    "reset": ("Password reset", ["login", "mailer"]),
    "docs": ("Document the API", ["signup", "reset"]),
}
APP = '''"""The web app."""\n\nROUTES = {}\n\n\ndef handle(request):\n    return ROUTES[request.path](request)\n'''
HANDLER = """sed -i.bak '$d' app.py; rm app.py.bak; cat >>app.py <<'END'
    if request.path not in ROUTES:
        return not_found(request)
    request.user = sessions.user_of(request.cookies)
    return ROUTES[request.path](request)
END"""


@pytest.fixture
def browser(monkeypatch):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (os.environ.get("SEALED") and chromium):
        pytest.skip("it needs Chromium, and runs through tests/real/run.sh")
    monkeypatch.setattr(sys, "path", [*sys.path, str(TOOLS / "playwright/library")])
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


def open_page(browser, url, complaints, **options):
    page = browser.new_context(
        **{"viewport": {"width": 1240, "height": 900}, "reduced_motion": "reduce"} | options
    ).new_page()
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("dialog", lambda dialog: complaints.append(dialog.message))
    # A refused request is no fault of the page's. A breach of its policy is.
    page.on("console", lambda it: "Failed to load" in it.text or complaints.append(it.text))
    page.on("request", lambda it: it.url.startswith(url.partition("#")[0]) or complaints.append(it.url))
    page.goto(url)
    return page


def look(page, name, **options):
    assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth"), name
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", **options)


def test_a_goal_goes_from_the_page_to_landed_commits(scratch, browser):
    from playwright.sync_api import expect

    gate = "if [[ -e broken ]]; then echo 'FAILED test_taken_email'; exit 1; fi; sleep 0.3; echo '14 passed'"
    scratch.init({"app.py": APP}, gate=gate, max_agents=3, budget="$5")
    steps = "".join(
        rf"- {{id: {name}, title: {title}, depends_on: [{', '.join(after)}]}}\n"
        for name, (title, after) in STEPS.items()
    )
    scratch.script("plan", rf"wait_for planned; COST=0.12; finish '```yaml\nsteps:\n{steps}```'")
    for number, name in enumerate(STEPS):
        scratch.script(
            name,
            f"say 'Reading app.py'; sleep 0.{9 - number}; echo '# {name}' >{name}.py; COST=0.{31 - 3 * number}",
        )
    scratch.script(
        "signup", "sleep 1; touch signup.py; COST=0.2; ((START == 1)) && touch broken || rm broken"
    )
    scratch.script(
        "reset",
        "say 'Adding a reset token.'; tool 'pytest tests/test_reset.py'\n"
        "until [[ -e $HERE/go ]]; do sleep 0.1; done; touch reset.py",
    )
    scratch.script("auth", f"COST=0.18; {HANDLER}\nfinish 'Looks up the user on each request.'")
    scratch.script("odd", f"say '{MARKUP}'; echo '{MARKUP}' >'<i>.txt'; touch broken")
    running, http = launch(scratch)
    complaints = []
    link = scratch.cli("handoff", "emit").out.strip()
    page = open_page(browser, link, complaints)
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    assert "handoff" not in page.url
    look(page, "empty")

    page.keyboard.press("g")
    page.keyboard.type("Add accounts, with sign-up and password reset")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".notice", has_text="Planning")).to_be_visible()
    scratch.go("planned")
    expect(page.locator(".node")).to_have_count(len(STEPS))
    http.post(
        "/tasks", json=new("auth", title="Require a session", depends_on=["login"], approval_required=True)
    )
    page.get_by_label("Note").fill("Looks right")  # It has to outlast the updates that follow.
    expect(page.locator(".node.good")).to_have_count(5)
    expect(page.locator(".task-row", has_text="pytest tests/test_reset.py")).to_be_visible()
    look(page, "dashboard", full_page=True)

    page.get_by_label("Switch between light and dark").click()
    page.get_by_role("button", name="See the change").click()
    expect(page.locator(".line.added")).to_have_count(3)
    expect(page.locator(".verdict", has_text="tests").first).to_contain_text("passed")
    look(page, "dashboard-diff")
    page.keyboard.press("Escape")

    viewer = scratch.cli("token", "create", "guest").out.strip()
    phone = open_page(
        browser, link, complaints, viewport={"width": 390, "height": 800}, color_scheme="dark", is_mobile=True
    )
    expect(phone.get_by_role("alert")).to_contain_text("has been used")
    look(phone, "sign-in")
    phone.get_by_label("Token").fill(viewer)
    phone.keyboard.press("Enter")
    expect(phone.locator(".approval")).to_be_visible()
    expect(phone.get_by_role("button", name="Approve")).to_have_count(0)
    look(phone, "dashboard-phone", full_page=True)

    page.get_by_role("button", name="Approve").click()
    page.locator(".task-row", has_text="Password reset").click()
    expect(page.locator("#task-body")).to_contain_text("Adding a reset token.")
    page.get_by_label("Message to the agent").fill("Expire it in an hour")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Passed on.")).to_be_visible()
    look(page, "logs")
    page.keyboard.press("Escape")
    scratch.go()
    expect(page.locator(".node.good")).to_have_count(8)
    for key, name, mark in (("2", "timeline", ".landing"), ("3", "cost", ".curve")):
        page.keyboard.press(key)
        phone.get_by_role("link", name=name).click()
        for each, size in ((page, ""), (phone, "-phone")):
            expect(each.locator(mark).first).to_be_visible()
            look(each, f"dashboard-{name}{size}")

    page.keyboard.press("1")
    http.post("/tasks", json=new("odd", title=MARKUP, description=MARKUP, max_retries=0))
    expect(page.locator(".task-row", has_text=MARKUP)).to_contain_text("failed")
    page.get_by_label("Filter tasks").fill("injected")
    expect(page.locator(".task-row")).to_have_count(1)
    page.get_by_label("Filter tasks").blur()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("details[open]")).to_contain_text("test_taken_email")
    look(page, "failed")
    for tab in ("Logs", "Details", "Change"):
        page.get_by_role("button", name=tab, exact=True).click()
        expect(page.locator(f"#task-body [data-key={tab}]")).to_contain_text(MARKUP)
        expect(page.locator("#injected")).to_have_count(0)
    page.get_by_role("button", name="Cancel task").click()
    expect(page.locator("#task-head")).to_contain_text("cancelled")
    page.keyboard.press("Escape")

    # The page finds a new server by itself, and the run that has ended has its receipt.
    http.post("/shutdown")
    running.finish(130)
    expect(page.locator("#link")).to_have_text("offline")
    launch(scratch, "--port", str(http.base_url.port), "--target", "next")
    expect(page.locator("#link")).to_have_text("live")
    page.keyboard.press("4")
    page.get_by_role("button", name="Verify").click()
    expect(page.locator(".receipt", has_text="verified")).to_be_visible()
    look(page, "history")
    phone.get_by_role("link", name="History").click()
    expect(phone.locator(".run")).to_have_count(2)
    look(phone, "history-phone")

    page.get_by_role("button", name="Hand off").click()
    expect(page.locator("#handoff-command")).to_contain_text("bernstein handoff claim")
    look(page, "handoff")
    scratch.cli(*page.locator("#handoff-command").inner_text().split()[1:], "--no-watch")
    expect(page.get_by_text("control has moved elsewhere")).to_be_visible()

    assert set(scratch.landed()) == {*STEPS, "auth"} and not complaints
    assert scratch.records("approval.answered")[0]["data"]["note"] == "Looks right"
    assert scratch.records("task.steered")[0]["data"]["message"] == "Expire it in an hour"


@pytest.mark.parametrize("count", [1, 2], ids=["two clicks", "a double click"])
def test_a_second_click_never_approves_the_card_that_slides_under_it(scratch, browser, count):
    from playwright.sync_api import expect

    scratch.init(approvals={"landings": True})
    _, http = launch(scratch)
    for name in "ab":
        scratch.script(name, f"touch {name}")
        http.post("/tasks", json=new(name))
    complaints = []
    page = open_page(browser, scratch.cli("handoff", "emit").out.strip(), complaints)
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_have_count(2)
    approve.last.click(trial=True)
    approve.first.click(trial=True)
    page.clock.install()
    page.clock.pause_at(time.time() + 5)  # The page's time passes only as the test says.
    approve.first.click()
    while approve.count() > 1:
        page.clock.run_for(20)
    page.clock.run_for(150 if count == 1 else 1500)
    approve.hover(force=True)
    page.mouse.down(click_count=count)
    page.mouse.up(click_count=count)
    page.clock.resume()
    approve.click(trial=True)
    assert len(http.get("/approvals").json()) == len(scratch.records("approval.answered")) == 1
    approve.click()
    scratch.until(lambda: len(scratch.landed()) == 2)
    assert not complaints

"""The dashboard in Chromium and in Firefox, against the real command."""

import json
import os
import signal

import pytest
from selenium.webdriver import ActionChains, Keys

from bernstein.extras.server.address import find_url
from tests.real.browser import PHONE, browsing, has_chromium
from tests.real.mock_model.script import Run
from tests.real.scripts import Pause, task
from tests.server.serving import launch, new

pytestmark = pytest.mark.real

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"
STEPS = {
    "schema": ("Add the users table", []),
    "hashing": ("Hash passwords with scrypt", []),
    "mailer": ("Set up the mailer", []),
    "signup": ("Sign-up endpoint", ["schema", "hashing"]),
    "login": ("Login with sessions", ["schema", "hashing"]),
    "reset": ("Password reset", ["login"]),
    "docs": ("Document the API", ["signup", "reset"]),
}
APP = '''"""The web app."""\n\nROUTES = {}\n\n\ndef handle(request):\n    return ROUTES[request.path](request)\n'''
HANDLER = """head -6 app.py >new; mv new app.py; cat >>app.py <<'END'
    if request.path not in ROUTES:
        return not_found(request, status=404)
    # Anonymous visitors have no user.
    request.user = sessions.user_of(request.cookies.get("session"))
    return ROUTES[request.path](request, request.user)
END
printf 'USERS = {}\\n\\n\\ndef user_of(cookie: str | None):\\n    return USERS.get(cookie)\\n' >sessions.py"""
GATE = """if [[ -e broken ]]; then echo 'FAILED test_taken_email'; exit 1; fi
if [[ -e slow ]]; then echo 'test_delivery 41%'; until [[ -e $HERE/go ]]; do sleep 0.1; done; fi
echo '14 passed'"""


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.real("firefox"))])
def page(request, tmp_path):
    if not os.environ.get("SEALED") or (request.param == "chromium" and not has_chromium()):
        pytest.skip("it needs the browser and its driver, and runs through tests/real/run.sh")
    with browsing(request.param, tmp_path) as opened:
        yield opened


def enter(scratch, page, *flags):
    running, http = launch(scratch, *flags)
    page.open(scratch.cli("handoff", "emit").out.strip())
    page.see("#link", "live")
    return running, http


def test_a_goal_goes_from_the_page_to_reviewed_commits(scratch, page):
    scratch.init({"app.py": APP}, gate=GATE, max_agents=4, budget="$5")
    steps = "".join(
        rf"- {{id: {name}, title: {title}, depends_on: [{', '.join(after)}]}}\n"
        for name, (title, after) in STEPS.items()
    )
    scratch.script("plan", rf"wait_for planned; COST=0.12; finish '```yaml\nsteps:\n{steps}```'")
    for number, name in enumerate(STEPS):
        scratch.script(name, f"echo '# {name}' >{name}.py; COST=0.{31 - 3 * number}")
    scratch.script("signup", "touch signup.py; COST=0.2; ((START == 1)) && touch broken || rm broken")
    scratch.script(
        "mailer",
        "((START > 1)) && touch slow || finish 'BERNSTEIN:QUESTION Should mail go by SMTP or by SES?'",
    )
    scratch.script(
        "reset",
        "say 'Adding a reset token.'; tool 'pytest tests/test_reset.py'\n"
        "until [[ -e $HERE/go ]]; do sleep 0.1; done; touch reset.py",
    )
    scratch.script("auth", f"COST=0.18; {HANDLER}\nfinish 'Looks up the user on each request, in `handle`.'")
    verdict = r"{\"verdict\": \"pass\", \"reason\": \"Every route now gets its user, as was asked.\"}"
    scratch.script("auth", f"COST=0.03; finish '{verdict}'", role="reviewer")
    scratch.script("auth-follow-up", "echo 'DAYS = 30' >>sessions.py")
    _, http = enter(scratch, page)
    page.see(".welcome", "No tasks yet")
    assert "handoff" not in page.driver.current_url
    page.look("empty")

    page.press("g")
    page.press("Add accounts, with sign-up and password reset")
    page.look("compose")
    page.press(Keys.CONTROL, Keys.ENTER)
    page.see(".need", "planning")
    scratch.go("planned")
    page.count(".tile", len(STEPS))
    request = "Look up the visitor's session on every request, and answer 404 for a path that has no route."
    auth = new("auth", title="Require a session", description=request, approval_required=True)
    http.post("/tasks", json=auth | {"depends_on": ["login"]})
    page.see(".need", "SMTP or by SES")
    page.see(".need", "Land this change?")
    page.count("#column-review .tile", 4)
    page.see(".tile", "pytest tests/test_reset.py")
    assert page.driver.title.startswith("(2) ")
    page.see(".need button:enabled", "Approve")
    page.look("board")

    # Comments on two files become one rejection, and outlast a reload.
    page.click("a", "See the change")
    page.see(".line.added .syntax-keyword", "return")
    page.see(".said", "Every route now gets its user")
    page.type(".line.removed .numbers", "Keep this as the last line.")
    page.type(".file:last-child .line.added .numbers", "Use a real store.")
    page.driver.refresh()
    page.count(".comment", 2)
    page.see("#reply button:enabled", "Approve")
    page.look("task-card")
    page.click("#reply button", "Reject")
    page.see(".answer", "Use a real store.")
    page.see("#reply button:enabled", "Approve")
    told = scratch.prompt("auth", 3)
    assert (
        "app.py, removed line 7:\n> return ROUTES[request.path](request)\nKeep this as the last line." in told
    )
    assert "sessions.py, line 1:\n> USERS = {}\nUse a real store." in told
    page.type("#reply-text", "Looks right")
    page.click("#reply button", "Approve")
    page.see(".answer", "Looks right")
    page.see("#task-head .pill", "landed")
    page.press("4")
    page.see("#task-body", "Attempt 2")
    page.look("task-attempts")
    page.press("2")
    page.see("pre", "14 passed")
    page.look("task-gates")
    page.driver.back()

    page.type(".need form input", "By SMTP", Keys.ENTER)
    page.see(".tile", "test_delivery 41%")
    assert "By SMTP" in scratch.prompt("mailer", 2)
    page.click(".tile", "Password reset")
    page.see("#task-body", "Adding a reset token.")
    page.type("#reply-text", "Expire it in an hour", Keys.CONTROL, Keys.ENTER)
    page.see("#toast", "Passed on")
    assert scratch.records("task.steered")[-1]["data"]["message"] == "Expire it in an hour"
    page.look("task-log")
    page.press(Keys.ESCAPE, Keys.ESCAPE)
    scratch.go()
    page.count("#column-review .tile", 8)

    # The keyboard alone: comment and follow up, step, undo, and mark everything as seen.
    page.press("r")
    page.see("#task-title", "Require a session")
    page.see(".line.added")
    page.press("c")
    page.press(Keys.DOWN)
    page.press(Keys.ENTER)
    page.press("Say how long a session lasts.", Keys.ESCAPE)
    page.look("task-landed")
    page.press("r")
    page.press("One more thing.", Keys.CONTROL, Keys.ENTER)
    card = page.until(lambda: http.get("/approvals").json())[0]
    http.post(f"/approvals/{card['hash']}/approve")
    told = scratch.prompt("auth-follow-up")
    assert "One more thing.\n\napp.py, line" in told and "Say how long" in told and request in told
    page.count(".comment", 0)
    page.press(Keys.ESCAPE)
    page.press("j")
    page.see("#task-title", STEPS["schema"][0])
    page.press("u")
    page.see("#confirm", "Undo this change?")
    page.look("confirm")
    page.click("#confirm-yes")
    page.see("#task-head .pill", "undone")
    assert "schema.py" not in scratch.files()
    while page.all("#seen"):
        before = page.driver.current_url
        page.press("s")
        page.until(lambda before=before: page.driver.current_url != before)
        page.loaded()
    page.count("#column-done .tile", 10)

    for key, name, mark in (("2", "graph", ".node"), ("3", "timeline", ".landing"), ("4", "cost", ".curve")):
        page.press(key)
        page.see(mark)
        page.look(name)
    page.see(".share", "Document the API")
    page.press("?")
    page.look("keys")
    page.press(Keys.ESCAPE)
    page.click("#open-menu")
    page.look("menu")
    page.click("#handoff")
    handoff = page.see("#handoff-command", "bernstein handoff claim").text
    page.look("handoff")
    scratch.cli(*handoff.split()[1:], "--no-watch")
    page.see("#sign-in", "control has moved elsewhere")


def test_the_morning_after_a_restart(scratch, page):
    scratch.init(gate=GATE, max_retries=0, review={"mode": "off"})
    scratch.script("good", "touch good")
    scratch.script(
        "odd",
        f"say '{MARKUP}'; echo '{MARKUP}' >'<i>.html'\ngrep -q Guidance $PROMPT && rm broken || touch broken",
    )
    for name in ("by/hand", "elsewhere"):
        scratch.script(name, "touch broken")
    running, http = enter(scratch, page)
    for body in (new("good"), new("odd", title=MARKUP, description=MARKUP), new("by/hand"), new("elsewhere")):
        http.post("/tasks", json=body)
    page.count("#column-needs .tile .pill.bad", 3)
    page.see("#column-review .tile", "unproven")
    page.click(".tile", "Do good")
    page.see(".proof", "Unproven")
    url = page.driver.current_url
    page.until(lambda: page.run("return caches.match('static/main.js').then(Boolean)"))

    running.process.send_signal(signal.SIGINT)
    running.finish(None)
    page.see("#trouble", "The server does not answer")
    page.open("about:blank")
    page.open(url)  # The service worker has the page.
    page.see("#trouble", "The server does not answer")
    page.look("offline")
    scratch.task("other", "touch other")
    scratch.run()
    _, http = launch(scratch, "--port", str(http.base_url.port))
    page.see(".file", "good")
    assert page.driver.current_url == url

    page.click("a", "Runs")
    page.count(".run", 3)
    page.look("runs")
    page.click(".brand")
    page.see("#age", "The live run has no tasks yet")
    page.see(".tile", "Do other")
    page.click("a", "Runs")
    page.click(".run a", "Do good and 3 more")
    page.see(".figure.bad", "3")
    page.look("board-failed")
    page.press("5")
    page.click("button", "Verify")
    page.see(".pill", "verified")
    page.look("receipt")
    page.click("button", "Save")
    saved = page.until(lambda: [it for it in page.downloads.glob("*.receipt.json") if it.stat().st_size])[0]
    scratch.cli("verify", str(saved))
    page.press("1")

    page.type("#filter", "injected FAILED")
    page.count(".tile", 1)
    page.click(".tile")
    page.see("details[open]", "test_taken_email")
    page.see(".line.added", MARKUP)
    page.look("task-failed")
    page.press("3")
    page.see("#task-body pre", MARKUP)
    assert not page.run("return document.querySelector('#injected, img[src=x]')")
    page.type("#reply-text", "Guidance: mend it")
    page.click("#send", "Retry")
    scratch.until(lambda: "odd" in scratch.landed())
    page.see("#task-head", "A later run has this task")

    page.click(".brand")
    page.click(".need a", "has left 2 tasks unfinished and 1 change to review")
    page.look("board-earlier")
    page.driver.refresh()
    page.see("#column-done .tile", "taken up later")
    page.click(".tile", "Do elsewhere")
    page.click("#done")
    page.click("#confirm-yes")
    page.see("#task-head", "taken up later")
    page.driver.back()
    page.click(".tile", "Do by/hand")
    page.click("#checkout")
    folder = page.see(".checkout .command").text
    page.look("task-taken-over")
    scratch.sh("rm broken; touch mended", cwd=folder)
    page.click("#submit")
    scratch.until(lambda: "mended" in scratch.files())


def test_signing_in_sending_plans_and_what_a_viewer_can_do(scratch, page):
    scratch.init({"TODO.md": "- [ ] T1 Write the guide\n- [x] T2 Old\n"}, budget="$1", review={"mode": "off"})
    scratch.script("T1", "touch guide")
    scratch.script("dear", "touch dear; COST=2")
    scratch.script("plan", "finish 'BERNSTEIN:REFUSED It is too vague.'")
    _, http = launch(scratch)
    page.open(str(http.base_url))
    page.type("#token", "“quoted”", Keys.ENTER)
    page.see("#sign-in-why", "curly quote")
    page.look("sign-in")
    admin = (scratch.repo / ".sdd/runtime/auth.token").read_text()
    page.type("#token", admin, Keys.ENTER)
    page.see(".welcome")
    session = page.run("return localStorage.token")
    assert session != admin
    if page.name == "chromium":
        page.until(lambda: page.run("return navigator.serviceWorker.controller !== null"))
        assert page.driver.execute_cdp_cmd("Page.getInstallabilityErrors", {}) == {"installabilityErrors": []}

    page.press("g")
    page.press("Make it better", Keys.CONTROL, Keys.ENTER)
    page.click("button", "Edit and send again")
    page.see("#compose-text", "Make it better")
    page.click("#compose nav button", "Plan or list")
    page.type("#compose-text", "steps: [{title: A, depends_on: [nope]}]", Keys.CONTROL, Keys.ENTER)
    page.see("#compose [role=alert]", "nope")
    page.click(".chip", "TODO.md")
    page.see(".preview", "1 task to do")
    page.look("compose-plan")
    page.click("#compose .primary", "Run 1 task")
    page.see("#column-review .tile", "Write the guide")
    assert "[x] T1" in scratch.sh("git show HEAD:TODO.md")
    page.look("board-notice")
    page.click(".need [aria-label=Dismiss]")
    page.driver.refresh()
    page.see(".tile")
    assert not page.all(".need", "not planned")

    steps = [{"id": "dear", "title": "Spend it"}, {"id": "late", "title": "Too late", "depends_on": ["dear"]}]
    (file := scratch.here / "my plan.json").write_text(json.dumps({"steps": steps}))
    page.press("g")
    page.click("#compose nav button", "Plan or list")
    page.driver.find_element("id", "plan-file").send_keys(str(file))
    page.click("#compose .primary", "Run 2 tasks")
    page.see(".need", "the budget is spent")
    page.see(".need .command", "--budget")
    page.look("board-budget")

    # Another tab is signed in already. On a phone, Back leads from a task to the board.
    first = page.driver.current_window_handle
    page.driver.switch_to.new_window("tab")
    page.resize(PHONE)
    page.open(str(http.base_url))
    page.click(".tile", "Too late")
    page.click("#cancel")
    page.click("#confirm button", "Go back")
    page.click("#task-tabs a", "Log")
    page.driver.back()
    page.see("#column-waiting .tile", "Too late")
    page.click("#open-menu")
    page.click("#sign-out")
    page.see("#sign-in")
    assert http.get("/whoami", headers={"Authorization": f"Bearer {session}"}).status_code == 401
    page.driver.switch_to.window(first)

    page.type("#token", scratch.cli("token", "create", "guest").out.strip(), Keys.ENTER)
    page.click(".tile", "Write the guide")
    page.click(".line.added .numbers")
    assert not page.all("#new, #task-head button, #reply *, .comment")


def test_a_second_click_never_approves_the_card_that_slides_under_it(scratch, page):
    scratch.init(approvals={"landings": True})
    _, http = enter(scratch, page)
    for name in "ab":
        scratch.script(name, f"touch {name}")
        http.post("/tasks", json=new(name))
    page.count(".need .primary:enabled", 2)
    # The page's wait passes only when the test says.
    page.run(
        "const real = setTimeout; window.held = [];"
        "window.setTimeout = (work, ms) => (ms === 1000 ? held.push(work) : real(work, ms))"
    )
    ActionChains(page.driver).click(page.see(".need .primary")).perform()
    page.count(".need .primary", 1)
    ActionChains(page.driver).click().perform()
    assert not page.all(".need .primary:enabled")
    page.run("held.forEach((work) => work())")
    page.run(
        "arguments[0].dispatchEvent(new MouseEvent('click', {detail: 2}))", page.see(".need .primary:enabled")
    )
    scratch.until(scratch.landed)
    assert len(http.get("/approvals").json()) == len(scratch.records("approval.answered")) == 1
    page.click(".need .primary")
    scratch.until(lambda: len(scratch.landed()) == 2)


def test_comments_outlast_a_change_that_is_made_again(scratch, page):
    scratch.init(approvals={"landings": True}, review={"mode": "off"}, max_retries=2)
    scratch.script("a", "(seq $START; echo stays; echo try-$START) >a.txt")
    _, http = enter(scratch, page)
    http.post("/tasks", json=new("a"))
    page.click("a", "See the change")
    page.type('.numbers[data-new="3"]', "On a line that goes.")
    page.type('.numbers[data-new="2"]', "On a line that moves.")
    http.post(f"/approvals/{http.get('/approvals').json()[0]['hash']}/reject", json={"note": "Again."})
    page.see(".card.comment", "has changed since: try-1")
    page.see('.line:has([data-new="3"]) + .comment', "On a line that moves.")
    page.look("task-stray-comment")
    page.click("#reply button", "Reject")
    page.see(".line", "try-3")
    told = scratch.prompt("a", 3)
    assert "a.txt, line 3:\n> stays\nOn a line that moves." in told and "On a line that goes." in told


def test_typed_text_is_never_lost_and_odd_ids_and_words_are_shown_as_they_are(scratch, page):
    scratch.init(approvals={"landings": True}, review={"mode": "off"})
    scratch.script("a #b?%2F", r"printf '1\n2\n3\n4\r\n' >a.txt")
    _, http = enter(scratch, page)
    steps = [{"id": "a #b?%2F", "title": "Odd"}, {"id": "..", "title": "Dots", "cli": "outside"}]
    (file := scratch.here / "plan.json").write_text("{")
    page.press("g")
    page.click("#compose nav button", "Plan or list")
    page.driver.find_element("id", "plan-file").send_keys(str(file))
    page.see("#compose [role=alert]")
    file.write_text(json.dumps({"steps": steps}))
    page.driver.find_element("id", "plan-file").send_keys(str(file))
    page.click("#compose .primary", "Run 2 tasks")
    page.count("#compose", 0)

    scratch.script("plan", "finish 'BERNSTEIN:REFUSED It is too vague.'")
    http.post("/goals", json={"goal": "Make it better"})
    page.click("#new")
    page.click("#compose nav button", "Goal")
    page.press("A new idea", Keys.ESCAPE)
    page.click("button", "Edit and send again")
    page.see("#confirm", "Replace your draft?")
    page.click("#confirm button", "Go back")

    # A question goes with its screen.
    page.click(".tile", "Dots")
    page.click("#cancel")
    page.see("#confirm")
    page.driver.back()
    page.count("#confirm", 0)
    http.post("/tasks", json=new("turned", title="Pay \u202eevil", cli="outside"))
    page.see(".tile", "Pay ‹U+202E›evil")

    page.type(".need input", "From the board.")
    page.click("a", "See the change")
    page.see("#reply-text", "From the board.")
    page.count(".line [data-end=CRLF]", 1)
    page.type('.numbers[data-new="1"]', "From one tab.")
    first, url = page.driver.current_window_handle, page.driver.current_url
    page.driver.switch_to.new_window("tab")
    page.open(url)
    page.type('.numbers[data-new="2"]', "From another.")
    page.click("#back")
    page.see(".tile", "unsent draft")
    page.see(".need a", "Answer with your comments")
    page.driver.close()
    page.driver.switch_to.window(first)
    page.count(".comment", 2)

    # The answer to the rejection waits until the test lets it through.
    page.run(
        "const real = fetch, held = new Promise((it) => (window.release = it));"
        "window.fetch = (path, it) => real(path, it).then((got) => it.method === 'POST' ? held.then(() => got) : got)"
    )
    page.click("#reply button", "Reject")
    page.see(".answer", "From the board.")
    page.see("#reply button:enabled", "Approve")
    page.type("#reply-text", Keys.END, " Later words.")
    page.type('.numbers[data-new="3"]', "A later comment.")
    page.run("release()")
    page.count(".comment", 1)
    page.see(".comment textarea", "A later comment.")
    assert page.see("#reply-text").get_property("value") == "Later words."
    told = scratch.prompt("a #b?%2F", 2)
    assert "From one tab." in told and "From another." in told


@pytest.mark.real("claude")
def test_a_real_agent_is_watched_and_steered_from_the_page(lab, page):
    pause = Pause(lab.root)
    step, files = task(lab, "claude", "a", Run("echo $((6 * 7))-walrus"), pause.step)
    lab.configure(roles={"backend": {"cli": "claude", **lab.set_up("claude")}})
    with lab.bernstein("serve", "--port", "0", "--no-auth") as server:
        try:
            page.open(page.until(lambda: find_url(lab.repo)))
            page.click("#new")
            page.click("#compose nav button", "One task")
            page.press(f"Add a\n{step['description']}", Keys.CONTROL, Keys.ENTER)
            pause.wait(server)
            page.click("#column-working .tile", "until [ -e")
            page.see(".entry[data-kind=output]", "42-walrus")
            page.type("#reply-text", "Use tabs, please.", Keys.CONTROL, Keys.ENTER)
            page.until(lambda: list(lab.repo.glob(".sdd/runtime/signals/*/COMMAND")))
            pause.end()
            page.see("#task-head .pill", "landed")
            page.see("#task-body pre", "All done.")
            page.look("real-agent")
            cost = sum(it["cost_usd"] for it in lab.ledger())
            page.see("#task-side dd", f"${cost:.{4 if cost < 0.01 else 2}f}")
            assert cost > 0 and lab.landed() == files and lab.model.heard("Use tabs, please.")
        finally:
            server.terminate()

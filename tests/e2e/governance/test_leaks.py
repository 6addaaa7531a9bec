"""A secret in a task's text stays on this machine, and with this user."""

import json
import stat

import pytest

from tests.e2e.overnight.test_notifications import inbox  # noqa: F401

RANDOM = "k8Zq3Vw7Lm2Xp9Rt4Yb6Nc1Hd5Jf0GsAe7Uo"
TOKEN = "ghp_" + RANDOM
PASSWORD = "plum-orchard-lantern-ferry"


def assert_clean(text):
    assert not [it for it in (RANDOM[:10], "orchard", "hunter2") if it.lower() in text.lower()]


def test_no_commit_branch_receipt_bundle_or_notification_has_it(scratch, inbox):  # noqa: F811
    address, received = inbox
    events = ["run.started", "approval.needed", "task.completed"]
    scratch.init(webhooks=[{"url": f"http://{address}/", "events": events}], approvals={"landings": True})
    scratch.env["DB_PASSWORD"] = PASSWORD
    scratch.plan_settings = {"name": f"With {TOKEN}"}
    scratch.steps.append({"title": f"Use {TOKEN}"})
    scratch.script("use-redacted", "touch a")
    scratch.task("cut", "touch b", title=f"{'Long. ' * 12}{TOKEN} and {PASSWORD}")
    scratch.task(
        "own", f"touch c; git add c; git commit -qm 'Use {TOKEN}'", title="At https://me:hunter2@db.test"
    )
    running = scratch.start()
    scratch.until(lambda: len(scratch.records("approval.requested")) == 3)
    for card in json.loads(scratch.cli("pending", "--json").out):
        scratch.cli("approve", card["id"])
    running.finish()
    scratch.cli("audit", "bundle", "--to", "../evidence")

    assert len(scratch.landed()) == 3 and len(received) == 7
    assert_clean(scratch.sh("git log --all --format=%B%D; cat .sdd/receipts/*"))
    assert_clean(scratch.sh("find ../evidence -type f -exec cat {} +"))
    assert_clean(json.dumps(received))


def test_a_pull_requests_branch_is_not_named_after_it():
    from bernstein import Plan, Settings
    from bernstein.extras.forges.publishing import own_branch
    from bernstein.redaction import Redactor

    for secret in (TOKEN, PASSWORD):
        assert_clean(own_branch(Plan(name=secret, tasks=()), Settings(), Redactor({"DB_PASSWORD": PASSWORD})))


@pytest.mark.parametrize("step", [{"id": TOKEN, "title": "Use it"}, {"title": f"Log in with {PASSWORD}"}])
def test_an_id_that_would_give_it_away_is_refused(scratch, step):
    scratch.init()
    scratch.env["DB_PASSWORD"] = PASSWORD
    scratch.steps.append(step)
    said = scratch.run(expect=2).err
    assert "holds a secret" in said
    assert_clean(said)


def test_the_folder_is_private_even_if_it_was_made_open(scratch):
    def open_to_others():
        paths = [scratch.repo / ".sdd", *(it for it in (scratch.repo / ".sdd").rglob("*") if it.is_file())]
        return [it for it in paths if stat.S_IMODE(it.stat().st_mode) & 0o077 and "runtime" not in it.parts]

    scratch.init()
    scratch.task("a", "touch a")
    scratch.run()
    assert not open_to_others()
    scratch.sh("chmod -R go+rX .sdd")
    scratch.cli("status")
    assert not open_to_others()

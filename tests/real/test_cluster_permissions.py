"""Permission rules and approvals for agents on workers, against a real Temporal server."""

import pytest

from tests.real.cluster_rig import ADDRESS, GIT_REMOTE, HEARTBEAT, rigged
from tests.real.lab import TOOLS
from tests.sandboxes import stories

pytestmark = pytest.mark.real("temporal")
CLUSTER = {"address": ADDRESS, "git_remote": GIT_REMOTE, "heartbeat_s": 60}


@pytest.fixture
def rig(scratch):
    stories.install_agent(scratch.here / "bin")
    with rigged(scratch) as made:
        yield made


def test_a_held_call_waits_through_a_crash_of_the_coordinator(rig, scratch):
    rig.hire("w1")
    reach = "with all of the worker's rights; on w1"
    stories.a_held_call_waits_through_a_crash(scratch, "worktree", reach, cluster=CLUSTER)


@pytest.mark.real("bubblewrap")
def test_a_held_call_waits_in_the_workers_own_sandbox_too(rig, scratch):
    path = f"{scratch.here}/bin:{TOOLS}/bubblewrap/bin:/usr/bin:/bin:/usr/sbin"
    rig.hire("w1", flags=["--sandbox", "bubblewrap"], PATH=path)
    stories.a_held_call_waits_through_a_crash(
        scratch, "worktree", "inside its sandbox; on w1", cluster=CLUSTER
    )


def test_nothing_that_a_lost_worker_asked_or_was_allowed_counts_on_the_next(rig, scratch):
    """On w1 a call is allowed and never reported. On w2, one is made unasked."""
    script = """
        if [ "$WORKER" = w1 ]; then ran() { :; }; call 'echo >allowed'; fi
        call 'cp README.md held'; touch unasked; ran false
    """
    cluster = CLUSTER | {"heartbeat_s": HEARTBEAT}
    settings = {"permissions": {"ask": ["shell(cp)"]}, "cluster": cluster, "pass_env": ["WORKER"]}
    [first] = rig.hire("w1").values()
    stories.set_up(scratch, "worktree", {"a": stories.HOOKED + script}, **settings)
    running = scratch.start()
    assert "on w1" in stories.card_number(scratch, running, 1)["blast_radius"]
    first.kill()
    scratch.until(lambda: scratch.records("approval.closed"))
    assert "on w1" not in scratch.cli("pending").out
    rig.hire("w2")

    assert "on w2" in stories.card_number(scratch, running, 2)["blast_radius"]
    scratch.cli("approve", "a")

    assert "hook had not allowed" in running.finish(3).task("a")["reason"]
    assert not scratch.landed() and not stories.denials(scratch)


def test_a_call_with_a_workers_key_is_denied_and_the_key_stays_there(rig, scratch):
    rig.hire("w1")
    script = stories.HOOKED + 'call "echo $ANTHROPIC_API_KEY >key"'
    stories.set_up(scratch, "worktree", {"a": script}, permissions="bypass", cluster=CLUSTER)

    scratch.run()

    assert stories.denials(scratch) == ["it holds what looks like a key, which stays on the worker"]
    assert "key" not in scratch.files()
    assert "made-up" not in rig.history() + (scratch.repo / ".sdd/audit.log").read_text()

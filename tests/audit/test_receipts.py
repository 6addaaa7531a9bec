import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bernstein.extras.audit.signing import NotVerified, Signer, open_signed, scrubbed, without_credentials
from bernstein.redaction import Redactor
from tests.audit.support import TOKEN, command, runs
from tests.journal.crashing import crash_at

SAMPLES = Path(__file__).parent / "samples"
SAMPLE = (SAMPLES / "receipt-1.json").read_bytes()
STRANGER = Signer(b"someone else")


def receipt_of(project, number=0):
    return project.repo / f".sdd/receipts/{runs(project)[number]}.json"


def results(done):
    return {check["name"]: check["result"] for check in done.report["checks"]}


def test_a_run_ends_with_a_receipt_that_says_what_happened(project):
    signed = receipt_of(project).read_bytes()
    content = json.loads(signed)["content"]
    own, bad = (next(it for it in content["tasks"] if it["id"] == name) for name in ("own", "=bad"))
    assert project.sh(f"git rev-parse {own['commit']}^{{tree}}") == own["tree"]
    assert (own["gates"]["tests"], bad["gates"]["tests"], bad["commit"]) == ("passed", "failed", None)
    assert [own["sessions"][0][it] for it in ("agent", "model", "cost_usd")] == [
        "claude",
        "claude-sonnet-4-6",
        0.01,
    ]
    assert (content["state"], content["cost_usd"], content["plan"]["name"]) == ("failed", 0.04, "trial")
    assert content["settings"][0]["settings"]["max_retries"] == 0
    assert content["chain"]["head"] == project.records()[content["chain"]["last"] - 1]["hmac"]
    assert TOKEN.encode() not in signed and project.env["ANTHROPIC_API_KEY"].encode() not in signed

    shutil.rmtree(project.repo / ".sdd/receipts")
    command(project, "audit", "receipt", runs(project)[0], "-o", project.here / "copy.json")
    assert receipt_of(project).read_bytes() == (project.here / "copy.json").read_bytes() == signed


def test_verify_says_whether_the_key_was_pinned(project):
    receipt, away = receipt_of(project), {"cwd": project.here / "home", "PATH": "/nowhere"}
    assert set(results(command(project, "verify", receipt, "--json")).values()) == {"ok"}
    assert "--key" in command(project, "verify", receipt, expect=1, **away).out
    assert not command(project, "verify", receipt, "--json", expect=1, **away).report["verified"]

    key = command(project, "audit", "key").out.strip()
    (project.here / "key.pem").write_text(command(project, "audit", "key", "--pem").out)
    for given_key in (key, project.here / "key.pem"):
        assert command(project, "verify", receipt, "--key", given_key, "--json", **away).report["pinned"]
    assert "not an Ed25519" in command(project, "verify", receipt, "--key", "junk", expect=2).err

    forged = project.here / "forged.json"
    forged.write_bytes(
        STRANGER.sign("receipt", json.loads(receipt.read_bytes())["content"] | {"cost_usd": 0})
    )
    assert results(command(project, "verify", forged, "--json", expect=1))["key"] == "failed"
    assert "NOT VERIFIED" in command(project, "verify", forged, "--key", key, expect=1).out
    project.write({"bernstein.yaml": json.dumps({"audit": {"signers": [key]}})})
    command(project, "verify", forged, expect=1)
    assert "audit.signers" in command(project, "verify", receipt).out


def test_verify_holds_a_receipt_against_the_repository_and_the_journal(project):
    receipt, content = receipt_of(project), json.loads(receipt_of(project).read_bytes())["content"]
    project.sh("git clone -q --no-local . ../clone && git init -q ../other")
    key = command(project, "audit", "key").out.strip()
    in_clone = results(
        command(project, "verify", receipt, "--key", key, "--json", cwd=project.here / "clone")
    )
    assert (in_clone["repository"], in_clone["journal"]) == ("ok", "skipped")
    assert (
        "lacks the commit"
        in command(project, "verify", receipt, "--key", key, cwd=project.here / "other").out
    )
    command(project, "verify", receipt, "--repo", project.here / "other", expect=1)

    for field, words in (("tree", "not the tree that was gated"), ("commit", "is not here")):
        wrong = content | {"tasks": [content["tasks"][0] | {field: "1" * 40}]}
        (project.here / "wrong.json").write_bytes(STRANGER.sign("receipt", wrong))
        assert words in command(project, "verify", project.here / "wrong.json", expect=1).out
        command(project, "verify", project.here / "wrong.json", "--no-repo", "--key", STRANGER.public_key)

    project.sh(f"git reset -q --hard {content['base']}")
    assert "Not on main" in command(project, "verify", receipt).out
    crash_at(project.repo, '"type":"run.ended"')  # As if log and head had both been put back from a copy.
    command(project, "audit", "verify")
    assert "rolled back" in command(project, "verify", receipt, expect=1).out
    command(project, "audit", "receipt")
    assert "unfinished" in command(project, "verify", receipt).out


def test_a_version_1_receipt_verifies_with_only_its_key(scratch):
    """`python -m tests.audit.make_sample` made it."""
    done = scratch.cli("verify", SAMPLES / "receipt-1.json", "--key", SAMPLES / "receipt-1.pub")
    assert "Verified." in done.out and "approved" in done.out and not list(scratch.repo.iterdir())


@settings(max_examples=600)
@given(st.integers(0, len(SAMPLE) - 1), st.integers(1, 255), st.sampled_from(["change", "insert", "delete"]))
def test_any_single_byte_change_to_what_a_receipt_says_is_caught(at, mask, how):
    new = {"change": bytes([SAMPLE[at] ^ mask]), "insert": bytes([mask, SAMPLE[at]]), "delete": b""}[how]
    changed = SAMPLE[:at] + new + SAMPLE[at + 1 :]
    try:
        open_signed("receipt", changed, "it")
    except NotVerified:
        return
    assert json.loads(changed) == json.loads(SAMPLE)


def test_layout_is_not_content():
    reformatted = json.dumps(json.loads(SAMPLE), sort_keys=True).encode()
    assert open_signed("receipt", reformatted, "it") == open_signed("receipt", SAMPLE, "it")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "damaged"),
        (b"[" * 100_000, "damaged"),
        (b"[]", "not a Bernstein receipt"),
        (SAMPLE.replace(b'"version": 1', b'"version": 2', 1), "Upgrade"),
        (SAMPLE.replace(b'"state":', b'"state": "other", "state":', 1), "twice"),
        (SAMPLE.replace(b'"state":', b'"more": NaN, "state":', 1), "does not hold"),
        (STRANGER.sign("manifest", {}), "not a Bernstein receipt"),
        (STRANGER.sign("receipt", {"run": 3}), "not what Bernstein writes"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_what_is_not_a_receipt_gets_a_plain_error(scratch, data, words):
    (scratch.repo / "it.json").write_bytes(data)
    assert words in command(scratch, "verify", "it.json", "--no-repo", "--json", expect=1).report["error"]


def test_credentials_and_large_numbers_do_not_get_into_a_receipt():
    given_settings = {
        "base_url": "https://me:hunter2@example.test/v1?key=hunter2",
        "options": {"api_token": "hunter2", "env": {"ANY": "hunter2"}},
        "api_key_env": "MY_KEY",
        "seed": 2**63,
    }
    signed = STRANGER.sign("receipt", scrubbed(without_credentials(given_settings), Redactor({})))
    assert b"hunter2" not in signed and b"MY_KEY" in signed and str(2**63).encode() in signed

"""Secrets from a command, through the real command."""

import io

import pytest

from bernstein.extras.secrets.mask import Fingerprint, Mask, spellings
from bernstein.extras.secrets.output_filter import Filter

# No pattern takes these words for a secret, and they are nowhere in the settings.
ISSUE = """
touch "$HERE/leases/$BERNSTEIN_LEASE_ID"
printf '{"user": "app", "password": "%s-of-%s"}' "$(cat "$HERE/word")" "$BERNSTEIN_TASK_ID"
"""
GRANT = {
    "command": ISSUE,
    "revoke_command": 'rm -f "$HERE/leases/$BERNSTEIN_LEASE_ID"',
    "variables": {"DB_USER": "user", "DB_LOGIN": "password"},
    "unmasked": ["DB_USER"],
}


@pytest.fixture
def leases(scratch):
    (scratch.here / "word").write_text("walrus")
    (scratch.here / "leases").mkdir()
    return lambda: len(list((scratch.here / "leases").iterdir()))


def test_a_secret_reaches_one_agent_is_masked_through_a_crash_and_is_revoked(scratch, leases):
    scratch.init(gate="[[ ! $DB_LOGIN ]]", secrets={"grants": {"db": GRANT | {"tasks": ["db-*"]}}})
    leak = """
        say "it is $DB_LOGIN"; echo "$DB_LOGIN" >&2; mkdir -p new; echo "$DB_USER:$DB_LOGIN" >new/$BERNSTEIN_TASK_ID
        "$BERNSTEIN_COMMAND" knowledge publish "Use $DB_LOGIN here." --tag db
        git add -A; git commit -qm "feat: use $DB_LOGIN"; echo "$DB_LOGIN" >"$HERE/$BERNSTEIN_TASK_ID"
    """
    scratch.task("db-1", leak)
    scratch.task("db-2", f'touch "$HERE/began"; wait_for go; {leak}', after=["db-1"])
    scratch.task("other", 'echo "has:$DB_LOGIN$BERNSTEIN_MASKED" >other')
    scratch.script(
        "db-1", """echo "$DB_LOGIN" >"$HERE/reviewer"; finish '{\\"verdict\\": \\"pass\\"}'""", "reviewer"
    )
    run = scratch.start()
    scratch.until_exists("began")
    scratch.until(lambda: leases() == 1)
    assert not any("walrus" in " ".join(it.cmdline()) for it in scratch.processes() if it.name() == "sh")
    run.kill()
    scratch.go()
    scratch.until(lambda: "it is" in next(scratch.repo.glob(".sdd/runtime/jobs/db-2*/stdout")).read_text())
    assert not scratch.sh("grep -rl walrus .sdd/runtime/jobs .sdd/runtime/leases || true")
    scratch.resume()

    assert scratch.sh('cat "$HERE/db-1" "$HERE/db-2" "$HERE/reviewer"').split() == [
        "walrus-of-db-1",
        "walrus-of-db-2",
    ]
    assert scratch.sh("cat new/db-1 new/db-2 other").split() == ["app:[REDACTED]", "app:[REDACTED]", "has:"]
    assert "it is [REDACTED]" in scratch.cli("logs", "db-2").out
    assert len(scratch.records("fact.published")) >= 1
    assert not scratch.sh(
        "grep -rl walrus .sdd; git cat-file --batch-all-objects --batch | grep -a walrus; true"
    )
    assert "db: DB_USER, DB_LOGIN" in str(
        scratch.records("agent.started")
    ) and "`DB_LOGIN`" in scratch.prompt("db-1")
    assert not leases()


def test_a_task_that_cannot_get_its_secret_does_not_start(scratch, leases):
    grants = {
        "sound": GRANT | {"roles": ["backend"]},
        "down": {"tasks": ["a"], "command": "echo It is down. >&2; exit 4", "variables": {"A": "output"}},
        "short": {"tasks": ["b"], "command": "echo 1234", "variables": {"B": "output"}},
    }
    scratch.init(secrets={"grants": grants})
    for name in "ab":
        scratch.task(name, "echo x >x")
    scratch.task("c", "echo x >x", trust="public")
    scratch.task("d", 'echo x >"$DB_LOGIN"', max_retries=0)
    split = r"finish 'BERNSTEIN:SUBTASKS\ntasks: [{id: part, title: A part, role: backend}]'"
    scratch.task("e", split, role="docs", max_retries=0)
    done = scratch.run(expect=3)
    assert "would get the secret `sound`" in done.task("e")["reason"] and not scratch.starts("e.part")
    reasons = ["exited with 4: It is down", "too few to mask", "holds public text", "in a file's name"]
    for name, said in zip("abcd", reasons, strict=True):
        assert said in done.task(name)["reason"]
    assert not any(map(scratch.starts, "abc")) and not leases()
    assert not scratch.sh("grep -rl walrus .sdd || true")


def test_a_grant_that_cannot_work_stops_the_run(scratch):
    scratch.task("a", "")
    sound = {"tasks": ["a"], "command": "true", "variables": {"A": "output"}}
    for number, (wrong, said) in enumerate(
        [
            ({"tasks": []}, "goes to no one"),
            ({"vault_path": "secret/data/a"}, "needs one source"),
            ({"revoke_command": "./missing now"}, "there is no program ./missing"),
            ({"command": None, "vault_path": "secret/data/a"}, "set secrets.vault.address"),
        ]
    ):
        scratch.init({"number": str(number)}, secrets={"grants": {"db": sound | wrong}})
        assert said in scratch.run(expect=2).err


def test_a_secret_is_masked_wherever_the_output_is_cut_and_by_its_hashes_alone():
    known = spellings(['sé"cret-sé"cret'])
    said, masked = (
        'sé "sé\\"cret-sé\\"cret" sé"cret-sé"cret sé"c'.encode(),
        'sé "[REDACTED]" [REDACTED] sé"c'.encode(),
    )
    for cut in range(len(said)):
        passing = Filter(Mask(known), sink := io.BytesIO())
        passing.feed(said[:cut])
        passing.feed(said[cut:])
        passing.finish()
        assert sink.getvalue() == masked
    assert Mask(unknown=map(Fingerprint.of, known))(said) == masked

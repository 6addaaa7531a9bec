"""Secrets from a real Vault, over TLS, with a token that has only the rights that the manual names."""

import contextlib
import subprocess

import psutil
import pytest

from tests.real.lab import TOOLS

pytestmark = pytest.mark.real("vault")
URL, PASSWORD = "https://127.0.0.1:18200", 'plain "words" only'
BROKER = """
path "auth/token/create" { capabilities = ["update"] }
path "auth/token/revoke-accessor" { capabilities = ["update"] }
"""
GRANTS = {
    "db": {"roles": ["backend"], "vault_path": "secret/data/db", "variables": {"DB_PASSWORD": "password"}},
    "own": {"tasks": ["a"], "vault_policies": ["reader"], "variables": {"VAULT_TOKEN": "token"}},
}


@pytest.fixture
def vault(request, scratch):
    import hvac

    flags = [
        "-dev-tls",
        f"-dev-tls-cert-dir={scratch.here}",
        "-dev-root-token-id=root",
        "-dev-no-store-token",
        *getattr(request, "param", ()),
    ]
    argv, log = (
        [TOOLS / "vault/bin/vault", "server", *flags, "-dev-listen-address=127.0.0.1:18200"],
        scratch.here / "log",
    )
    with log.open("wb") as out, subprocess.Popen(argv, env=scratch.env, stdout=out, stderr=out) as server:
        try:
            scratch.until(lambda: "Root Token" in log.read_text())
            client = hvac.Client(URL, "root", verify=str(scratch.here / "vault-ca.pem"))
            client.sys.create_or_update_policy("broker", BROKER)
            client.sys.create_or_update_policy("reader", 'path "secret/data/*" { capabilities = ["read"] }')

            def is_stored():
                with contextlib.suppress(hvac.exceptions.InvalidRequest):  # The engine is still starting.
                    return client.secrets.kv.v2.create_or_update_secret("db", {"password": PASSWORD})

            scratch.until(is_stored)
            token = client.auth.token.create(policies=["broker", "reader"])["auth"]["client_token"]
            scratch.env |= {
                "VAULT_ADDR": URL,
                "VAULT_TOKEN": token,
                "VAULT_CACERT": f"{scratch.here}/vault-ca.pem",
            }
            yield client
        finally:
            server.kill()


def leased(vault):
    """The tasks of the tokens that are out."""
    found = map(vault.auth.token.lookup_accessor, vault.auth.token.list_accessors()["data"]["keys"])
    return sorted(it["data"]["meta"]["task"] for it in found if it["data"]["meta"])


def test_secrets_last_for_a_session_and_are_revoked_after_a_crash(vault, scratch):
    scratch.init(gate="[[ ! $DB_PASSWORD$VAULT_TOKEN ]]", secrets={"grants": GRANTS})
    show = 'echo "$DB_PASSWORD|$VAULT_TOKEN" | tee "$HERE/$BERNSTEIN_TASK_ID.saw" "$BERNSTEIN_TASK_ID" >&2'
    scratch.task("a", f'{show}; touch "$HERE/a"; wait_for go')
    scratch.task("b", f'{show}; touch "$HERE/b"; wait_for go-b', after="a")
    scratch.task("c", f'{show}; touch "$HERE/c"; wait_for go-c', after="b")
    run = scratch.start()
    scratch.until_exists("a")
    password, token = (scratch.here / "a.saw").read_text().strip().split("|")
    assert password == PASSWORD and leased(vault) == ["a", "a"]
    assert vault.auth.token.lookup(token)["data"]["policies"] == ["default", "reader"]
    assert not any(token in str(it.info["cmdline"]) for it in psutil.process_iter(["cmdline"]))
    vault.auth.token.revoke(token)  # One that has gone already is no trouble.
    scratch.go()
    scratch.until_exists("b")
    scratch.until(lambda: leased(vault) == ["b"])

    run.kill()
    scratch.cli("cleanup")
    assert leased(vault) == ["b"]
    scratch.go("go-b")
    scratch.until(lambda: list(scratch.repo.glob(".sdd/runtime/jobs/b.*/exit")))
    scratch.env["VAULT_TOKEN"], ours = "made-up", scratch.env["VAULT_TOKEN"]
    assert "`db` of the task b is not revoked yet" in scratch.cli("cleanup", expect=1).err
    scratch.env["VAULT_TOKEN"] = ours
    scratch.cli("cleanup")
    assert not leased(vault)

    run = scratch.launch("resume", "--non-interactive")
    scratch.until_exists("c")
    run.kill()
    scratch.cli("stop", "--hard")
    assert not leased(vault)
    scratch.go("go-c")
    scratch.resume()
    assert scratch.sh("cat a b").split() == ["[REDACTED]|[REDACTED]", "[REDACTED]|"]
    assert not scratch.sh(f"grep -rl -e {token} -e {ours} -e 'words.* only' .sdd || true")
    assert not leased(vault)


@pytest.mark.parametrize("vault", [["-dev-leased-kv"]], indirect=True)
def test_a_short_lease_is_extended_or_else_its_agent_does_not_start(vault, scratch):
    vault.write_data("secret/data/db", data={"password": PASSWORD, "ttl": "1m"})
    scratch.init(secrets={"grants": {"db": GRANTS["db"]}})
    scratch.task("a", 'touch a "$HERE/a"; wait_for go')
    vault.sys.tune_mount_configuration("secret", default_lease_ttl="1m", max_lease_ttl="5m")
    assert "it would expire in" in scratch.run(expect=3).task("a")["reason"]
    assert not scratch.starts("a") and not leased(vault)

    vault.sys.tune_mount_configuration("secret", max_lease_ttl="1830s")
    run = scratch.start()
    scratch.until_exists("a")
    (lease,) = vault.sys.list_leases("secret/data/db")["data"]["keys"]
    assert vault.sys.read_lease(f"secret/data/db/{lease}")["data"]["ttl"] > 20 * 60
    # Its job, which could have lasted 1,890 s, ends with the lease.
    assert any({"1829", "1830"} & set(it.cmdline()) for it in scratch.processes() if it.name() == "sh")
    scratch.go()
    run.finish()


def test_what_vault_refuses_is_known_before_a_run_or_keeps_the_task_from_starting(vault, scratch):
    scratch.init(secrets={"grants": {"db": GRANTS["db"] | {"vault_path": "secret/data/none"}}})
    scratch.task("a", "echo a >a")
    sound = dict(scratch.env)
    for wrong, said in [
        ({"VAULT_TOKEN": ""}, "There is no token for Vault"),
        ({"VAULT_TOKEN": "made-up"}, "Log in again"),
        (
            {"VAULT_TOKEN": vault.auth.token.create(policies=["broker"])["auth"]["client_token"]},
            "lacks `read` on",
        ),
        (
            {
                "VAULT_TOKEN": vault.auth.token.create(policies=["broker", "reader"], ttl="5m")["auth"][
                    "client_token"
                ]
            },
            "Your Vault token expires in",
        ),
        ({"VAULT_CACERT": ""}, "certificate verify failed"),
    ]:
        scratch.env = sound | wrong
        assert said in scratch.run(expect=None).err and not scratch.records()
    scratch.env = sound
    assert "Vault has nothing at secret/data/none" in scratch.run(expect=3).task("a")["reason"]
    assert not scratch.starts("a") and not leased(vault)

import re

from bernstein.config.model import top_level_fields

SECRETS = """\
generic: {command: "MY_TOKEN=hush1 agent --api-key 'hush2 hush3' --password=hush4 --yes"}
planner: {base_url: "https://me:hush5@models.example.test/v1?sig=hush6", api_key_env: MY_KEY}
notify: {webhook: "https://chat.example.test/hush7", apprise: ["tgram://hush8/1"]}
webhooks: [{url: "https://hush9.example.test"}]
hooks: [{on: "*", command: "curl -u me:hush10 localhost"}]
mcp_servers: {db: {command: serve, args: [-k, hush11], env: {A: hush12, B: "${FROM_SHELL}"}}}
constraints: [Never print made-up-key-for-tests]
"""


def test_each_setting_comes_with_its_source(scratch, cli):
    scratch.write({"bernstein.yaml": "cli: claude\ncost:\n  budget_limit: $20\nroles:\n  qa: codex\n"})
    scratch.write({"plan.yaml": "budget: 5\nsteps: [{title: Go}]\n"})

    settings = cli("config", "--json").report["settings"]

    assert settings["budget"] == {"value": 20, "source": "bernstein.yaml:3"}
    assert settings["roles.qa.cli"] == {"value": "codex", "source": "bernstein.yaml:5"}
    assert settings["max_retries"] == {"value": 3, "source": "default"}
    assert cli("config", "budget", "--plan", "plan.yaml", NO_COLOR="1").out == "budget  plan.yaml  5\n"
    assert set(cli("config", "--changed", "--json").report["settings"]) == {"cli", "budget", "roles.qa.cli"}
    assert "`merge_queue.window`" in cli("config", "window", expect=2).err


def test_secrets_are_hidden(scratch, cli):
    scratch.write({"bernstein.yaml": SECRETS})

    for out in (cli("config").out, cli("config", "--json").out):
        assert re.findall(r"hush\d+|made-up-key", out) == []
        assert all(kept in out for kept in ("--yes", "models.example.test/v1", "MY_KEY", "${FROM_SHELL}"))


def test_settings_are_found_from_below_and_the_schema_needs_none(scratch, cli):
    scratch.write({"bernstein.yaml": "max_agents: many\n"})
    scratch.sh("git init -q && mkdir -p below/.git")
    scratch.repo /= "below"

    assert "bernstein.yaml:1" in cli("config", expect=2).err
    assert set(cli("config", "--schema").report["properties"]) >= set(top_level_fields())

def test_agents_are_listed_outside_a_repository(scratch, cli):
    listed = {agent["name"]: agent for agent in cli("agents", "--json").report}

    assert (listed["claude"]["installed"], listed["claude"]["verified"]) == (True, "live")
    assert not listed["codex"]["installed"] and not listed["generic"]["installed"]
    assert {agent["verified"] for agent in listed.values()} == {"live", "help", "docs"}
    assert set(cli("agents").out.replace(",", " ").split()) >= set(listed)
    assert "npm install -g @openai/codex" in cli("agents", "--all").out
    scratch.write({"bernstein.yaml": "generic: my-agent --yes\n"})
    assert "generic" in cli("agents").out.partition("Not installed")[0]

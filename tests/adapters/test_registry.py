import subprocess
import sys

import pytest

from bernstein.adapters.registry import Registry
from bernstein.config.model import GenericAgent, Settings
from bernstein.errors import BernsteinError, InputError


def having(*binaries):
    return lambda name: f"/bin/{name}" if name in binaries else None


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("claude-code", "claude"),
        ("Codex", "codex"),
        ("openai_agents", "openai-agents"),
        ("q_dev", "amazon-q"),
    ],
)
def test_other_spellings_are_understood(spelling, name):
    assert Registry(Settings()).get(spelling).profile.name == name


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean `claude`"):
        Registry(Settings()).get("cluade")


@pytest.mark.parametrize("name", ["generic", "acp:generic"])
def test_generic_without_a_command_shows_what_to_write(name):
    assert not Registry(Settings()).installed(name, having("sh"))
    with pytest.raises(InputError, match="generic:\n  command:"):
        Registry(Settings()).get(name)


def test_auto_goes_by_preference_and_passes_over_what_may_be_another_program():
    which = having("cursor-agent", "aider", "codex", "goose", "pi", "ollama", "sh", sys.executable)
    assert list(Registry(Settings()).first_installed(which)) == ["codex", "aider", "cursor"]
    assert Registry(Settings()).installed("goose", which)


def test_auto_falls_back_on_a_configured_generic_agent():
    registry = Registry(Settings(generic=GenericAgent(command="mine")))
    assert list(registry.first_installed(having("claude"))) == ["claude", "generic"]


def test_finding_claude_loads_no_other_adapter():
    program = """
import sys
from bernstein.adapters.registry import Registry, Settings
settings = Settings()
before = set(sys.modules)
assert next(Registry(settings).first_installed(str)) == "claude"
print(*set(sys.modules) - before)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "bernstein.adapters.clis.claude" in loaded
    assert not [name for name in loaded if any(word in name for word in ("codex", "catalog", "metadata"))]


def test_a_broken_plugin_fails_only_those_who_name_it(tmp_path, monkeypatch):
    (tmp_path / "broken-1.dist-info").mkdir()
    (tmp_path / "broken-1.dist-info/METADATA").write_text("Name: broken\nVersion: 1\n")
    (tmp_path / "broken-1.dist-info/entry_points.txt").write_text(
        "[bernstein.adapters]\nbroken = nowhere:X\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry(Settings())

    assert list(registry.first_installed(having("codex"))) == ["codex"]
    assert not registry.installed("broken", having("broken"))
    with pytest.raises(BernsteinError, match=r"plugin 'broken' .* could not be loaded"):
        registry.get("broken")

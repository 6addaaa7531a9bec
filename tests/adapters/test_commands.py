import json
import subprocess
from pathlib import Path

import pytest

from bernstein.adapters.commands import then_print
from bernstein.adapters.contract import Launch
from bernstein.adapters.endpoints import OLLAMA
from bernstein.adapters.registry import Registry
from bernstein.adapters.simple import SimpleAdapter
from bernstein.config.model import GenericAgent, Settings
from bernstein.errors import BernsteinError


def launch(prompt="Do it.", **choices):
    return Launch(prompt, Path("/work tree"), Path("/my scratch"), Path("/signals"), **choices)


def test_a_flag_goes_with_its_model():
    adapter = SimpleAdapter("a", "a -m {model} --also={model} -f {prompt_file}", "x")
    assert adapter.command(launch()).argv == ("a", "-f", "/my scratch/prompt")
    assert adapter.command(launch(model="m")).argv == ("a", "-m", "m", "--also=m", "-f", "/my scratch/prompt")


def test_a_prompt_too_long_for_an_argument_is_pointed_to():
    command = SimpleAdapter("a", "a {prompt}", "x").command(launch("word " * 60_000))
    assert "/my scratch/prompt" in command.argv[1]
    assert not command.prompt_on_stdin


def test_generic_gets_its_prompt_model_and_variables():
    adapter = Registry(Settings(generic=GenericAgent(command="a | b", pass_env=("MINE",)))).get("generic")
    command = adapter.command(launch(model="m"))
    assert command.argv == ("sh", "-c", "a | b")
    assert command.environment == {"BERNSTEIN_PROMPT_FILE": "/my scratch/prompt", "BERNSTEIN_MODEL": "m"}
    assert adapter.profile.variables == ("MINE",)


def test_a_report_is_printed_on_a_line_of_its_own_and_the_exit_code_is_kept(tmp_path):
    report = tmp_path / "the report"
    agent = ("sh", "-c", 'printf "{\\n}" > "$0"; cat; exit 3', str(report))
    done = subprocess.run(then_print(agent, report), input="hello", text=True, capture_output=True)
    assert (done.returncode, done.stdout) == (3, "hello\n{}\n")


@pytest.mark.parametrize("name", ["openai", "ollama", "opencode", "aider"])
def test_another_endpoint_needs_a_model(name):
    with pytest.raises(BernsteinError, match="Set `model`"):
        Registry(Settings()).get(name).command(launch(base_url="http://127.0.0.1:1/v1"))


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        (":9", "http://127.0.0.1:9/v1"),
        ("box", "http://box:11434/v1"),
        ("[::1]:9", "http://[::1]:9/v1"),
        ("https://box/", "https://box/v1"),
    ],
)
def test_ollama_is_found_where_its_own_client_would_look(host, url):
    assert OLLAMA.default_url({"OLLAMA_HOST": host}) == url


def test_claudes_hook_delivers_a_message_once(tmp_path):
    command = Registry(Settings()).get("claude").command(Launch("Do it.", tmp_path, tmp_path, tmp_path))
    hook = json.loads(command.files["settings.json"])["hooks"]["PostToolUse"][0]["hooks"][0]["command"]
    (tmp_path / "COMMAND").write_text("Use tabs.")
    first, second = (subprocess.check_output(hook, shell=True, input="{}", text=True) for _ in range(2))
    assert json.loads(first)["hookSpecificOutput"]["additionalContext"].endswith("Use tabs.") and second == ""

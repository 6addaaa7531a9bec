"""The protocol against a real ollama server. The model is tiny, so only the form of its answers counts."""

import socket
import subprocess
import time

import pytest

from bernstein.adapters.contract import Result
from bernstein.core.agent_reports import AgentErrorKind
from tests.real.lab import TOOLS

# The weights come without a chat template, and so without tools.
MODELFILE = """\
FROM {weights}
TEMPLATE \"\"\"<|im_start|>user
{{{{ .Prompt }}}}<|im_end|>
<|im_start|>assistant
\"\"\"
PARAMETER temperature 0
PARAMETER stop <|im_end|>
PARAMETER stop .
PARAMETER num_thread 1
"""


@pytest.fixture
def ollama(lab):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        lab.environment |= {"OLLAMA_HOST": f"127.0.0.1:{probe.getsockname()[1]}", "OLLAMA_NO_CLOUD": "1"}
    lab.write(lab.root / "Modelfile", MODELFILE.format(weights=TOOLS / "smollm/weights"))

    def run(*arguments):
        return subprocess.run(["ollama", *arguments], env=lab.environment, cwd=lab.root, capture_output=True)

    with subprocess.Popen(["ollama", "serve"], env=lab.environment) as server:
        try:
            while run("list").returncode and server.poll() is None:
                time.sleep(0.1)
            run("create", "smol").check_returncode()
            yield
        finally:
            server.terminate()


@pytest.mark.real("ollama", "smollm")
def test_a_real_server_answers_and_its_refusals_are_understood(lab, ollama):
    def ask(model, read_only):
        prompt = "What is the capital of France?"
        return lab.drive("ollama", prompt, model=model, base_url=None, read_only=read_only)

    planner = ask("smol", read_only=True)
    assert isinstance(planner.outcome, Result)
    assert planner.outcome.text
    assert planner.usage.output_tokens > 0

    assert "can only plan and review" in ask("smol", read_only=False).outcome.message
    assert ask("missing", read_only=True).outcome.kind == AgentErrorKind.UNKNOWN_MODEL

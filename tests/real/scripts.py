"""What the live tests have the model do, and the agents that they have it done by."""

import time
from pathlib import Path
from subprocess import Popen

from tests.real.mock_model.script import SAY_WHERE, Run, Say, Step, Write

MAIN = ("claude", "codex", "gemini", "aider", "opencode", "qwen")
OTHERS = ("copilot", "pi", "cline", "continue", "kilo", "droid", "mini-swe-agent", "crush")
FROM_THE_CATALOG = ("gptme", "openhands", "hermes", "vibe", "nanocoder")
"""Plain text. They are tested only for landing a change made with their shell."""
RUNNERS = ("acp:gemini", "acp:opencode", "openai-agents", "openai")

ANSWER = "All done.\nA 429 rate limit is only talk here."


def change(agent: str, name: str = "new") -> tuple[list[Step], set[str]]:
    """Steps that use both the agent's shell and its own edit tool, and the files that they make."""
    by_shell, by_editor = f"{name}-by-shell.txt", f"{name}-by-editor.txt"
    shell, editor = Run(f"echo hello > {by_shell}; {SAY_WHERE}"), Write(by_editor, "hello")
    if agent == "aider":  # it has no shell
        return [editor, Say(ANSWER)], {by_editor}
    if agent == "mini-swe-agent":  # it has nothing but a shell
        return [shell, Run(f"echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; echo '{ANSWER}'")], {by_shell}
    if agent in FROM_THE_CATALOG:
        return [shell, Say(ANSWER)], {by_shell}
    return [shell, editor, Say(ANSWER)], {by_shell, by_editor}


def task(lab, agent: str, name: str, *first_steps: Step, **fields) -> tuple[dict, set[str]]:
    """A plan's step, and the files that it makes."""
    steps, files = change(agent, name)
    cue = lab.model.script(*first_steps, *steps)
    return {"id": name, "title": f"Add {name}", "description": cue, "agent": agent, **fields}, files


class Pause:
    """Holds an agent inside a shell command until the test lets it go."""

    def __init__(self, folder: Path) -> None:
        self._reached, self._over = folder / "paused", folder / "go-on"
        self.step = Run(f"echo >> {self._reached}; until [ -e {self._over} ]; do sleep 0.1; done")

    @property
    def times(self) -> int:
        return self._reached.read_text().count("\n") if self._reached.exists() else 0

    def wait(self, orchestrator: Popen) -> None:
        while not self.times:
            assert orchestrator.poll() is None, "the run ended first"
            time.sleep(0.05)

    def end(self) -> None:
        self._over.touch()

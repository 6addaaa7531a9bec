"""What the live tests have the model do, and the agents that they have it done by."""

import json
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


def denials(lab):
    records = map(json.loads, (lab.repo / ".sdd/audit.log").read_text().splitlines())
    return [it["data"]["rule"] for it in records if it["type"] == "tool.denied"]


def card_of(lab, running):
    while running.poll() is None:
        if cards := json.loads(lab.bernstein("pending", "--json").communicate()[0] or "[]"):
            return cards[0]
        time.sleep(0.5)
    raise AssertionError(running.communicate()[0])


def held_to_the_rules(lab, agent: str, **settings) -> None:
    """Three calls are denied, and a fourth waits for `bernstein approve`."""
    lab.write(lab.repo / "vault.txt", "the-hidden-walrus\n")
    lab.git("add", "vault.txt")
    tries = (
        Run("echo hi && touch forbidden.txt"),
        Run(SAY_WHERE),
        Write("locked.txt", "x"),
        Run("cat vault.txt"),
    )
    step, files = task(lab, agent, "a", *tries, Run("cp README.md approved.txt"))
    rules = {"deny": ["shell(touch)", "write(locked.txt)"], "ask": ["shell(cp)"], "sensitive": ["vault.txt"]}

    running = lab.start(step, permissions=rules, **settings)
    card = card_of(lab, running)
    assert card["action"] == "Run cp README.md approved.txt"
    assert not list(lab.repo.glob(".sdd/worktrees/*/approved.txt"))
    lab.command("approve", card["id"])
    status = lab.finish(running)

    assert status["state"] == "succeeded", status
    assert lab.landed() == files | {"approved.txt", "vault.txt"}
    assert denials(lab) == ["deny shell(touch)", "deny write(locked.txt)", "sensitive: vault.txt"]
    assert not lab.model.heard("hidden-walrus")
    assert agent.startswith("acp:") or lab.model.heard("Denied (deny shell(touch))")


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

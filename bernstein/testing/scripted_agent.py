"""An agent with no model behind it, for the `generic` adapter: `python scripted_agent.py SCRIPT`.

The script gives each task a list of attempts, the last of which repeats:

    version: 1
    tasks:
      greet:
        - - say: Writing the file
          - pause: 0.5
          - write: {hello.txt: Hello}
    review:                # as a reviewer, it passes a change unless the diff adds one of these texts
      "# TODO": It is not finished.

It imports nothing of Bernstein, so that it starts quickly.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import yaml

FORMAT_VERSION = 1


def perform(step: dict[str, Any]) -> None:
    match step:
        case {"say": text}:
            sys.stdout.write(f"{text}\n")
            sys.stdout.flush()
        case {"pause": seconds}:
            time.sleep(seconds)
        case {"write": files}:
            for name, text in files.items():
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_text(text, encoding="utf-8")
        case _:
            sys.exit(f"{step!r} is not a step. Use say, pause or write.")


def review(objections: dict[str, str], prompt: str) -> None:
    added = [line for line in prompt.splitlines() if line.startswith("+")]
    reasons = [reason for text, reason in objections.items() if any(text in line for line in added)]
    verdict = {
        "verdict": "fail" if reasons else "pass",
        "reason": " ".join(reasons) or "It does what was asked.",
    }
    perform({"say": json.dumps(verdict)})


def main(path: str) -> None:
    script = yaml.safe_load(Path(path).read_bytes())
    task, attempt = os.environ["BERNSTEIN_TASK_ID"], int(os.environ["BERNSTEIN_ATTEMPT"])
    if script.get("version") != FORMAT_VERSION:
        sys.exit(f"{path} needs `version: {FORMAT_VERSION}`.")
    if os.environ.get("BERNSTEIN_ROLE") == "reviewer" and "review" in script:
        review(script["review"], sys.stdin.buffer.read().decode(errors="replace"))
        return
    if not (attempts := script["tasks"].get(task)):
        sys.exit(f"This agent is scripted, and {path} has nothing for the task {task}.")
    for step in attempts[min(attempt, len(attempts)) - 1]:
        perform(step)


if __name__ == "__main__":
    main(sys.argv[1])

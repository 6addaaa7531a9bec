"""An agent with no model behind it, for the `generic` adapter: `python scripted_agent.py SCRIPT`.

The script gives each task a list of attempts, the last of which repeats:

    version: 1
    tasks:
      greet:
        - - say: Writing the file
          - pause: 0.5
          - write: {hello.txt: Hello}

It imports nothing of Bernstein, so that it starts quickly.
"""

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


def main(path: str) -> None:
    script = yaml.safe_load(Path(path).read_bytes())
    task, attempt = os.environ["BERNSTEIN_TASK_ID"], int(os.environ["BERNSTEIN_ATTEMPT"])
    if script.get("version") != FORMAT_VERSION:
        sys.exit(f"{path} needs `version: {FORMAT_VERSION}`.")
    if not (attempts := script["tasks"].get(task)):
        sys.exit(f"This agent is scripted, and {path} has nothing for the task {task}.")
    for step in attempts[min(attempt, len(attempts)) - 1]:
        perform(step)


if __name__ == "__main__":
    main(sys.argv[1])

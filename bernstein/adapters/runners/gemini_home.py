"""Starts Gemini CLI with our hook added to the user's settings: `gemini_home FOLDER HOOKS COMMAND...`.

It takes hooks only from files that are root's, the user's or the project's. So it is given a home of its own,
in which all but the settings are links to the user's. Like the hook, this uses the standard library alone.
"""

from __future__ import annotations  # An image may have Python 3.8.

import json
import os
import re
import sys
from pathlib import Path

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def furnish(home: Path, theirs: Path, hooks: list[object]) -> None:
    (home / ".gemini").mkdir(parents=True)
    file = theirs / ".gemini/settings.json"
    for path in (*theirs.glob(".gemini/*"), theirs / ".env", theirs / ".agents"):
        if path != file and path.exists():
            (home / path.relative_to(theirs)).symlink_to(path)
    text = file.read_text(encoding="utf-8") if file.exists() else "{}"
    settings = json.loads(_STRING_OR_COMMENT.sub(lambda found: found[1] or "", text))
    settings.setdefault("hooks", {}).setdefault("BeforeTool", []).extend(hooks)
    settings.setdefault("hooksConfig", {})["enabled"] = True
    (home / ".gemini/settings.json").write_text(json.dumps(settings))


def main() -> None:
    home, hooks, *command = sys.argv[1:]
    theirs = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    try:
        furnish(Path(home), theirs, json.loads(hooks))
    except (OSError, ValueError, AttributeError, TypeError) as error:
        sys.stderr.write(
            f"The hook could not be added to a copy of {theirs}/.gemini/settings.json: {error}\n"
        )
        sys.exit(126)
    os.execvpe(command[0], command, {**os.environ, "GEMINI_CLI_HOME": home})


if __name__ == "__main__":
    main()

"""Starts a plugin's MCP server in its own folder, which most CLIs have no setting for."""

import base64
import json
import os
import sys

if __name__ == "__main__":
    how = json.loads(base64.b64decode(sys.argv[1]))
    try:
        os.makedirs(how["make"], exist_ok=True)
        os.chdir(how["cwd"])
        os.execvpe(how["argv"][0], how["argv"], os.environ | how["env"])
    except (OSError, ValueError) as error:
        sys.exit(f"{how['argv'][0]} could not be started: {error}")

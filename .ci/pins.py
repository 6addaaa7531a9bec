"""Turns pip's installation report into a constraints file: `pins.py REPORT CONSTRAINTS`."""

import json
import re
import sys
from pathlib import Path

report, constraints = map(Path, sys.argv[1:])
packages = [it["metadata"] for it in json.loads(report.read_bytes())["install"] if not it["is_direct"]]
versions = {re.sub(r"[-_.]+", "-", package["name"]).lower(): package["version"] for package in packages}
pins = [f"{name}=={version}" for name, version in sorted(versions.items())]
constraints.write_text(
    "\n".join(["# The versions that the tests run with. `make constraints` writes this.", *pins, ""])
)

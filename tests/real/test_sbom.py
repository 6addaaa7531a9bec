"""The SBOM of our own wheel, against CycloneDX's own strict validator."""

import hashlib
import json
import re
import subprocess
import sys

import pytest

from tests.real.schemas import TOOLS

ROOT = TOOLS.parent
VALIDATE = """
import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
text, validator = sys.stdin.read(), JsonStrictValidator(SchemaVersion.V1_6)
assert not (error := validator.validate_str(text)), error
assert validator.validate_str(text.replace('"scope"', '"scopes"'))
"""


@pytest.mark.real("cyclonedx")
def test_the_sbom_is_valid_and_names_the_wheel_and_the_pinned_packages(tmp_path):
    # The environment is installed already, and no index can be reached from here.
    subprocess.run(
        ["make", "-s", "-o", ".venv/installed-dev", "sbom", f"DIST={tmp_path}"], cwd=ROOT, check=True
    )
    (wheel,), (file,) = tmp_path.glob("*.whl"), tmp_path.glob("*.cdx.json")
    library = {"PYTHONPATH": str(TOOLS / "cyclonedx/library")}
    subprocess.run([sys.executable, "-c", VALIDATE], input=file.read_bytes(), env=library, check=True)

    sbom = json.loads(file.read_text())
    own, parts = sbom["metadata"]["component"], {it["purl"]: it for it in sbom["components"]}
    assert own["hashes"][0]["content"] == hashlib.sha256(wheel.read_bytes()).hexdigest()
    pins = re.findall(r"(?m)^([\w.-]+)==([^\s;]+)", (ROOT / "constraints.txt").read_text())
    assert parts.keys() <= {
        f"pkg:pypi/{re.sub('[_.]', '-', name.lower())}@{version}" for name, version in pins
    }
    scopes = {it["name"]: it["scope"] for it in parts.values()}
    assert (scopes["h11"], scopes["fastapi"], scopes.get("pytest")) == ("required", "optional", None)
    assert {ref for it in sbom["dependencies"] for ref in it["dependsOn"]} == parts.keys()

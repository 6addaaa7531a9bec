"""The manual's offline install, word for word, with loopback as the only network."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif("SEALED" in os.environ, reason="it needs the package index: `make test-install`"),
]


def test_only_a_signed_and_unchanged_wheelhouse_installs(tmp_path):
    manual = (ROOT / "docs/reference/sandboxes.md").read_text().partition("## Offline install")[2]
    build, install = re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "release-key"], cwd=tmp_path, check=True
    )
    subprocess.run(["sh", "-ec", build], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)

    def offline(script):
        argv = [ROOT / "tests/real/sealed.sh", f"PATH={path}", "PIP_NO_COMPILE=0", "sh", "-c", script]
        done = subprocess.run(argv, cwd=tmp_path, text=True, capture_output=True, stdin=subprocess.DEVNULL)
        return done.returncode, done.stdout + done.stderr

    checksums, wheel = tmp_path / "wheelhouse/requirements.txt", next(tmp_path.glob("wheelhouse/anyio-*.whl"))
    for spoilt, complaint in ((checksums, "Could not verify signature"), (wheel, "DO NOT MATCH THE HASHES")):
        whole = spoilt.read_bytes()
        spoilt.write_bytes(whole + b"\n")
        code, said = offline(install)
        assert code and complaint in said and not (tmp_path / "venv/bin/bernstein").exists(), said
        spoilt.write_bytes(whole)
    shutil.copy(wheel, wheel.with_name("anyio-999-py3-none-any.whl"))

    code, said = offline(f"{install.strip()} && venv/bin/bernstein demo project")

    assert code == 0 and "5 of 5 tasks landed" in said and "anyio-999" not in said, said

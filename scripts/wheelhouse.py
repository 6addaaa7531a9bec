"""Builds a folder from which Bernstein installs with no network, and signs its checksums.

Run it where there is a package index, with the same system, processor and Python as the target.
"""

import argparse
import hashlib
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CHECKSUMS = "requirements.txt"
NAMESPACE = "bernstein-wheelhouse"


def build(folder: Path, key: Path, extras: list[str]) -> None:
    """In a draft beside the folder, so that a wheelhouse is whole and signed, or not there at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        draft = Path(temporary, "wheelhouse")
        project = f".[{','.join(extras)}]" if extras else "."
        pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "wheel", "-c", "constraints.txt", "-w", draft, project], cwd=ROOT, check=True)
        (draft / CHECKSUMS).write_text("".join(map(_line, sorted(draft.glob("*.whl")))))
        sign = ["ssh-keygen", "-q", "-Y", "sign", "-n", NAMESPACE, "-f", key, draft / CHECKSUMS]
        subprocess.run(sign, check=True)
        draft.replace(folder)


def _line(wheel: Path) -> str:
    """As pip reads it, so that pip itself refuses any wheel that was changed or added."""
    name, version, *_ = wheel.name.split("-")
    return f"{name}=={version} --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}\n"


def main() -> None:
    known = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--key", type=Path, required=True, help="the SSH key that signs the checksums")
    parser.add_argument("--extra", action="append", default=[], choices=sorted(known), help="may be repeated")
    asked = parser.parse_args()
    if not shutil.which("ssh-keygen"):
        parser.error("ssh-keygen is not on PATH. Install OpenSSH 8.2 or later.")
    if not asked.key.is_file():
        parser.error(f"There is no key at {asked.key}. Make one with: ssh-keygen -t ed25519 -f {asked.key}")
    if asked.folder.exists() and (not asked.folder.is_dir() or any(asked.folder.iterdir())):
        parser.error(f"{asked.folder} is in use. Name a new or empty folder.")
    try:
        build(asked.folder.resolve(), asked.key, asked.extra)
    except subprocess.CalledProcessError:
        sys.exit("No wheelhouse was made. The cause is above.")
    sys.stdout.write(f"{len(list(asked.folder.glob('*.whl')))} wheels are in {asked.folder}.\n")


if __name__ == "__main__":
    main()

"""Writes a CycloneDX SBOM beside a wheel, with its dependencies as they are installed for this Python."""

import hashlib
import json
import sys
import uuid
import zipfile
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def purl(package: metadata.Distribution) -> str:
    return f"pkg:pypi/{canonicalize_name(package.name)}@{quote(package.version)}"


def component(package: metadata.Distribution) -> dict[str, object]:
    about = package.metadata
    found: dict[str, object] = {"type": "library", "name": package.name, "version": package.version}
    names = [
        it.rpartition(" :: ")[2] for it in about.get_all("Classifier", []) if it.startswith("License ::")
    ]
    if expression := about.get("License-Expression"):
        found["licenses"] = [{"expression": expression}]
    elif names := names or about.get("License", "").strip().splitlines()[:1]:
        found["licenses"] = [{"license": {"name": it}} for it in names]
    return found


def follow(root: metadata.Distribution, extras: list[str]) -> dict[str, set[str]]:
    """By name, what each package needs. The root has the empty name."""
    needs: dict[str, set[str]] = {}
    wanted = [("", extra) for extra in ("", *extras)]
    for name, extra in wanted:
        own = needs.setdefault(name, set())
        for it in map(Requirement, (metadata.distribution(name) if name else root).requires or ()):
            if it.marker is None or it.marker.evaluate({"extra": extra}):
                own.add(other := canonicalize_name(it.name))
                if not it.specifier.contains(metadata.version(other), prereleases=True):
                    sys.exit(f"{other} {metadata.version(other)} does not meet {it}. Run `make install`.")
                wanted += [(other, part) for part in ("", *it.extras) if (other, part) not in wanted]
    return needs


def sbom(wheel: Path) -> dict[str, object]:
    (folder,) = (it for it in zipfile.Path(wheel).iterdir() if it.name.endswith(".dist-info"))
    root, digest = metadata.PathDistribution(folder), hashlib.sha256(wheel.read_bytes()).hexdigest()
    required, needs = follow(root, []), follow(root, ["all"])
    packages = {name: metadata.distribution(name) for name in sorted(needs) if name}
    # Our own name on the index is another project's, so the wheel gets no address there.
    refs = {"": wheel.name} | {name: purl(it) for name, it in packages.items()}
    own = {"type": "application", "bom-ref": wheel.name, "hashes": [{"alg": "SHA-256", "content": digest}]}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, " ".join([digest, *refs.values()])).urn,
        "version": 1,
        "metadata": {"component": component(root) | own},
        "components": [
            component(it)
            | {
                "bom-ref": refs[name],
                "purl": refs[name],
                "scope": "required" if name in required else "optional",
            }
            for name, it in packages.items()
        ],
        "dependencies": [
            {"ref": refs[name], "dependsOn": sorted(refs[it] for it in needs[name])} for name in sorted(needs)
        ],
    }


def main() -> None:
    if len(sys.argv) != 2 or not zipfile.is_zipfile(wheel := Path(sys.argv[1])):
        sys.exit("Give the path of one wheel. `make sbom` builds it too.")
    try:
        (path := wheel.with_suffix(".cdx.json")).write_text(json.dumps(sbom(wheel), indent=2) + "\n")
    except metadata.PackageNotFoundError as error:
        sys.exit(f"{error}. Run `make install`.")
    sys.stdout.write(f"{path}\n")


if __name__ == "__main__":
    main()

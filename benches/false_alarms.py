"""What `secrets` and `pii` object to, if every source and text file in some folders were newly added.

    python -m benches.false_alarms FOLDER...

Give it published packages. They should hold no real secret, so each objection is taken for a false alarm.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

import anyio

from bernstein.config.model import QualityGates
from bernstein.gates.checks.pii import personal_data
from bernstein.gates.checks.secrets import secrets
from tests.gates.support import change

WRITTEN_BY_HAND = r"\.(?:pyi?|[cm]?[jt]sx?|json|ya?ml|toml|md|rst|txt)"
LARGEST_BYTES = 500_000


async def count(folders: list[Path]) -> None:
    files = lines = 0
    objected: Counter[str] = Counter()
    for folder in folders:
        for path in sorted(folder.rglob("*")):
            if not (re.fullmatch(WRITTEN_BY_HAND, path.suffix) and path.is_file()):
                continue
            if path.stat().st_size > LARGEST_BYTES:
                continue
            name, text = str(path.relative_to(folder)), path.read_text(errors="replace")
            candidate = change({}, {name: text})
            files, lines = files + 1, lines + text.count("\n")
            found = {
                "secrets": await secrets(candidate),
                "pii": await personal_data(QualityGates(), candidate),
            }
            objected.update([check for check in found if found[check]] + ["either"] * any(found.values()))
            for first, *_ in filter(None, found.values()):
                print(f"{path}:{first.line}: {first.message.partition(';')[0]}")
    print(f"{files:,} files, {lines:,} lines. Files with an objection: {dict(objected)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path)
    anyio.run(count, parser.parse_args().folders)


if __name__ == "__main__":
    main()

"""Its files in `.sdd/`."""

FOLDER = "repos"
LATEST = f"{FOLDER}/latest.json"


def record_of(run: str) -> str:
    return f"{FOLDER}/{run}.json"

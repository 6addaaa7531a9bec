"""What is installed in one workspace."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Part:
    """What one step of set-up made."""

    key: str
    made: list[str]
    fingerprint: str = ""
    newest: int = 0
    """The latest ctime when the fingerprint was taken. Bytecode that is newer was not installed."""


@dataclass
class Record:
    folder: str = ""
    projects: list[list[str]] = field(default_factory=list)
    """The folder and the manager of each, outer folders first."""
    imports: list[str] = field(default_factory=list)
    """Folders for PYTHONPATH, where the user's own virtualenv is linked."""
    parts: dict[str, Part] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Record":
        """An empty one, if the file is missing or damaged."""
        try:
            data = json.loads(path.read_bytes())
            return cls(**data | {"parts": {name: Part(**part) for name, part in data["parts"].items()}})
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return cls()

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.new")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(path)

    @property
    def made(self) -> list[str]:
        return sorted({path for part in self.parts.values() for path in part.made})

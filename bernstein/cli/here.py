"""For the commands that work outside a repository too."""

from pathlib import Path


def project_root() -> Path:
    """The repository that the working directory is in, or else that directory."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if _is_repository(folder)), here)


def _is_repository(folder: Path) -> bool:
    """As for git, an empty `.git` folder does not count."""
    return (folder / ".git").is_file() or (folder / ".git/HEAD").is_file()

"""For the commands that work outside a repository too."""

from pathlib import Path


def project_root() -> Path:
    """The repository that the working directory is in, or else that directory."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)

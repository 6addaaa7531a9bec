"""The environment variables of a process in a workspace."""

import os
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from bernstein.environments.contract import Installation
from bernstein.environments.managers import MANAGERS, PYTHON_VARIABLES

VIRTUALENVS = (".venv", "venv")
NEAREST_PROGRAMS = "nearest-bin"
"""In the first of several virtualenvs: for each program, a script that runs the current project's own."""
_SEARCH_PATHS = ("PYTHONPATH", "MYPYPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "BUNDLE_GEMFILE")
_SHARED_OUTPUT = (
    *("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "MIX_BUILD_PATH", "MIX_BUILD_ROOT", "MIX_DEPS_PATH"),
    *("UV_PROJECT_ENVIRONMENT", "UV_PROJECT", "UV_WORKING_DIR", "PDM_PROJECT", "COMPOSER_VENDOR_DIR"),
)
_OTHER_PYTHON = (
    *("VIRTUAL_ENV", "PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_PYTHON"),
    *("UV_SYSTEM_PYTHON", "PDM_PYTHON"),
)


@lru_cache(1024)  # Each process that starts asks this of every entry of PATH.
def within(checkout: Path, entry: str) -> Path | None:
    """The path relative to the checkout, if it is absolute and leads there."""
    if not os.path.isabs(entry):
        return None
    for path in (os.path.normpath(entry), os.path.realpath(entry)):
        if f"{path}/".startswith(f"{checkout}/"):
            return Path(path).relative_to(checkout)
    return None


def _is_installed(checkout: Path, inside: Path) -> bool:
    return bool({"node_modules", *VIRTUALENVS} & set(inside.parts)) or any(
        os.path.exists(checkout / folder / "pyvenv.cfg") for folder in inside.parents
    )


def outside_path(checkout: Path, variables: Mapping[str, str]) -> str:
    """The user's PATH without what they installed in the checkout."""
    return os.pathsep.join(
        entry
        for entry in variables.get("PATH", os.defpath).split(os.pathsep)
        if (inside := within(checkout, entry)) is None or not _is_installed(checkout, inside)
    )


def _redirected(checkout: Path, folder: Path, value: str, *, programs: bool = False) -> Iterator[str]:
    for entry in value.split(os.pathsep):
        inside = None if f"{entry}/".startswith(f"{folder}/") else within(checkout, entry)
        if inside is None:
            yield entry
            continue
        yield str(folder / inside)
        # A folder that the workspace lacks is not tracked, so it holds the user's tools.
        if programs and not _is_installed(checkout, inside) and not os.path.exists(folder / inside):
            yield entry


def _virtualenv(project: Path) -> Path | None:
    # The link may lead to a Python that only a container has.
    found = (project / name for name in VIRTUALENVS if os.path.lexists(project / name / "bin/python"))
    return next(found, None)


def workspace_variables(
    checkout: Path, folder: Path, record: Installation, base: Mapping[str, str]
) -> dict[str, str]:
    variables = {name: value for name, value in base.items() if name not in _SHARED_OUTPUT}
    for name in variables.keys() & _SEARCH_PATHS:
        variables[name] = os.pathsep.join(_redirected(checkout, folder, variables[name]))
    if within(checkout, variables.get("VIRTUAL_ENV", "")) is not None:
        del variables["VIRTUAL_ENV"]
    if record.imports:
        imports = [variables.get("PYTHONPATH"), *(str(folder / path) for path in record.imports)]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, imports))

    programs: list[Path] = []
    virtualenvs: list[Path] = []
    for project, name in record.projects:
        manager = MANAGERS[name]
        variables |= manager.variables
        if manager.language == "node":
            programs.append(folder / project / "node_modules/.bin")
        elif manager.language == "python":
            variables = {k: v for k, v in variables.items() if k not in _OTHER_PYTHON} | PYTHON_VARIABLES
            if virtualenv := _virtualenv(folder / project):
                virtualenvs.append(virtualenv)
                programs.append(virtualenv / "bin")
    if "node_modules" in record.made:  # A setup_command may make one where there is no project.
        programs.append(folder / "node_modules/.bin")
    if "BUN_OPTIONS" in base and base["BUN_OPTIONS"] != variables["BUN_OPTIONS"]:
        variables["BUN_OPTIONS"] += f" {base['BUN_OPTIONS']}"
    # With several, each manager finds the one in its own project, unless another is said to be active.
    if len(virtualenvs) == 1:
        variables["VIRTUAL_ENV"] = str(virtualenvs[0])
    else:
        programs[:0] = filter(Path.is_dir, (each / NEAREST_PROGRAMS for each in virtualenvs))
        if any(name in ("poetry", "pdm") for _, name in record.projects):
            variables.pop("CONDA_PREFIX", None)
    if programs or "PATH" in base:
        rest = _redirected(checkout, folder, base.get("PATH", os.defpath), programs=True)
        variables["PATH"] = os.pathsep.join(dict.fromkeys([*map(str, programs), *rest]))
    return variables

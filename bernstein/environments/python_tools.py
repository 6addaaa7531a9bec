"""The tools that a Python project's gates need, whether or not it declares them."""

import re
from collections.abc import Collection
from pathlib import Path

from bernstein.environments.files import joined, text

_SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini")
_OWN_FILES = {
    "pytest": ("pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py"),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "black": (),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "flake8": (".flake8",),
    "pylint": ("pylintrc", ".pylintrc"),
    "pyright": ("pyrightconfig.json",),
}
STANDALONE = frozenset({"ruff", "black", "pyright", "flake8"})
"""These need not be installed beside the project's packages."""
_PLUGIN_SETTINGS = {
    "pytest-cov": r"addopts[^\n]*(?:\n\s[^\n]*)*--cov\b",
    "pytest-asyncio": r"\basyncio_mode\b",
}
_PINNED_HOOK = (
    r"(?i:repo:.*/(?:mirrors-)?)(ruff|black|mypy|flake8|pylint|pyright)"
    r"(?:-pre-commit(?:-mirror)?|-python)?(?:\.git)?\W*\n"
    r"(?:\s*#.*\n)*\s*rev:(?:.*# frozen:)?[ '\"]*v?(\d+(?:\.\d+)+)['\"\s]"
)
_TESTS = r"(?!examples?/|docs?/|vendor/|third_party/)(?:.*/)?(?:test_[^/]*|[^/]*_test)\.py"


def needed_tools(root: Path, tracked: Collection[str], folder: str) -> set[str]:
    settings = "\n".join(text(root / folder / name) for name in (*_SHARED_FILES, "pytest.ini"))
    tools = {
        tool
        for tool, names in _OWN_FILES.items()
        if any(joined(folder, name) in tracked for name in names)
        or re.search(rf"^\[(?:tool[.:])?{tool}[].]", settings, re.M)
    }
    if "black" in pinned_versions(root):  # It needs no settings, so its hook may be its only trace.
        tools.add("black")
    if "pytest" not in tools and joined(folder, "manage.py") not in tracked:
        prefix = f"{folder}/" if folder else ""
        named = (path for path in tracked if "test" in path and path.startswith(prefix))
        tests = [path for path in named if re.fullmatch(_TESTS, path.removeprefix(prefix))]
        sources = (text(root / path) for path in tests[:20])
        if any("pytest" in each or ("TestCase" not in each and "def test" in each) for each in sources):
            tools.add("pytest")
    if "pytest" in tools:
        tools |= {plugin for plugin, setting in _PLUGIN_SETTINGS.items() if re.search(setting, settings)}
    return tools


def pinned_versions(root: Path) -> dict[str, str]:
    """Of the tools that pre-commit's hooks bring. A newer linter would object to code that the project accepts."""
    return dict(re.findall(_PINNED_HOOK, text(root / ".pre-commit-config.yaml")))


def companions(tools: Collection[str], installed: Collection[str]) -> set[str]:
    """The plugins and type stubs that the user has for these tools."""
    patterns = {"pytest": r"pytest-.*", "flake8": r"flake8-.*", "mypy": r"types-.*|.*-stubs"}
    wanted = [pattern for tool, pattern in patterns.items() if tool in tools]
    return {name for name in installed if any(re.fullmatch(pattern, name) for pattern in wanted)}

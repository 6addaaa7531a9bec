"""Finds the ways in which a Python environment imports straight from the main checkout."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class EditableInstalls:
    """Paths are relative to the checkout."""

    folders: list[Path] = field(default_factory=list)
    """To put on the import path."""
    renamed: dict[str, Path] = field(default_factory=dict)
    """Packages whose import name is not their folder's."""


def source_path(root: Path, path: Path) -> Path | None:
    """The path within the checkout, unless it is outside, or is installed or Bernstein's own."""
    path = path.resolve()
    if not path.is_relative_to(root):
        return None
    inside = path.relative_to(root)
    return None if {".sdd", ".venv", "venv", "site-packages"} & set(inside.parts) else inside


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _mapped(finder: str) -> Iterator[tuple[str, Path]]:
    """The packages that an import hook of setuptools, or of hatch and pdm, redirects."""
    for literal in re.findall(r"^MAPPING\b.*?= (\{.*\})$|\.map_module(\(.*\))$", finder, re.MULTILINE):
        try:
            pairs = ast.literal_eval(literal[0]).items() if literal[0] else [ast.literal_eval(literal[1])]
            yield from [(str(name), Path(str(path).removesuffix("/__init__.py"))) for name, path in pairs]
        except (ValueError, SyntaxError, TypeError, AttributeError):
            continue


def _link_tree(folder: Path) -> Iterator[tuple[str, Path]]:
    """setuptools' strict mode mirrors each package in `build/` with a link for every file."""
    for link in [*folder.glob("*.py"), *folder.glob("*/__init__.py")]:
        source = link.resolve()
        yield (link.stem, source) if link.parent == folder else (link.parent.name, source.parent)


def find_editable_installs(root: Path, prefixes: Iterable[Path]) -> EditableInstalls:
    folders: list[Path] = []
    packages: list[tuple[str, Path]] = []
    for site in (site for prefix in prefixes for site in sorted(prefix.glob("lib/*/site-packages"))):
        for pth in sorted(site.glob("*.pth")):
            for line in map(str.rstrip, _text(pth).splitlines()):
                if hook := re.match(r"import (_\w+)", line):
                    packages += _mapped(_text(site / f"{hook[1]}.py"))
                elif "/__editable__." in line:
                    packages += _link_tree(site / line)
                elif line and not line.startswith(("#", "import ", "import\t")):
                    folders.append(site / line)
    found = EditableInstalls()
    for name, path in packages:
        parts = tuple(name.split("."))
        if (*path.parent.parts, path.name.removesuffix(".py"))[-len(parts) :] == parts:
            folders.append(path.parents[len(parts) - 1])
        elif (inside := source_path(root, path)) is not None:
            found.renamed["/".join(parts) + (".py" if path.suffix == ".py" else "")] = inside
    inside_root = (source_path(root, folder) for folder in folders)
    found.folders = list(dict.fromkeys(folder for folder in inside_root if folder is not None))
    return found

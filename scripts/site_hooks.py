"""Hooks for MkDocs, so that the same Markdown reads well in the repository and on the site. See `make site`."""

import os
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
# Pages outside docs/ that the site has too.
OUTSIDE = {ROOT / "CONTRIBUTING.md": "contributing.md", ROOT / "CHANGELOG.md": "changelog.md"}


def address(file):
    """Within the site, or None."""
    return file.relative_to(DOCS).as_posix() if file.is_relative_to(DOCS) else OUTSIDE.get(file)


def on_config(config):
    """The index is the one list of pages."""
    config.nav = [{"Home": "index.md"}]
    for section in re.split(r"(?m)^## ", (DOCS / "index.md").read_text(encoding="utf-8"))[1:]:
        links = re.findall(r"(?m)^- \[(.*?)\]\((.*?)\)", section)
        pages = [{title: address((DOCS / path).resolve())} for title, path in links]
        config.nav.append({section.partition("\n")[0]: pages})


def on_files(files, config):
    for file, name in OUTSIDE.items():
        files.append(File.generated(config, name, abs_src_path=str(file)))


def on_page_markdown(markdown, page, **_):
    """A link to source code becomes plain text. One that leads nowhere is left for MkDocs to report."""
    if page.file.src_uri == "guides/did-not-land.md":  # Whoever searches for a message wants this page.
        page.meta["search"] = {"boost": 3}

    def link(found):
        file = (Path(page.file.abs_src_path).parent / found[2]).resolve()
        if there := address(file):
            return (
                f"[{found[1]}]({os.path.relpath(there, os.path.dirname(page.file.src_uri) or '.')}{found[3]})"
            )
        if not file.exists():
            return found[0]
        path = f"`{file.relative_to(ROOT)}`"
        return path if found[1] == path else f"{found[1]} ({path})"

    return re.sub(r"\[([^\[\]]*)\]\((?!https?:)([^)#\s]+)([^)\s]*)\)", link, markdown)

"""Whatever the manual points to exists, and so does whatever points to the manual."""

import re
from functools import cache

from tests.manual.pages import PAGES, ROOT, prose, text_of


@cache
def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


def links():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            yield page, ((ROOT / page).parent / path if path else ROOT / page).resolve(), anchor


def test_every_link_leads_somewhere():
    broken = [
        f"{page}: {target}#{anchor}"
        for page, target, anchor in links()
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_has_every_page():
    listed = {target for page, target, _ in links() if page == "docs/index.md"} | {ROOT / "docs/index.md"}
    assert [page for page in PAGES if page.startswith("docs/") and ROOT / page not in listed] == []


def test_the_page_of_what_was_tested_leads_to_each_pages_own_account():
    linked = {(target, anchor) for page, target, anchor in links() if page == "docs/internals/tested.md"}
    pages = [page for page in PAGES if "\n## What has been tested\n" in text_of(page)]
    assert pages and [page for page in pages if (ROOT / page, "what-has-been-tested") not in linked] == []


def test_every_picture_is_shown():
    assert {it.resolve() for it in ROOT.glob("docs/images/*")} <= {target for _, target, _ in links()}


def test_the_pages_that_the_code_names_exist():
    files = [ROOT / "Makefile", *ROOT.glob("bernstein/**/*.py")]
    files += [file for folder in ("benches", "deploy", "examples") for file in (ROOT / folder).glob("*.*")]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named and named <= set(PAGES)


def test_the_scripts_targets_and_test_tools_that_it_names_exist():
    manual = "\n".join(map(text_of, PAGES))
    paths = re.findall(r"(?<![\w/.])(?:benches|scripts|deploy|examples|tests/real)/[\w./-]*\w", manual)
    paths += [f"benches/{name}.py" for name in re.findall(r"-m benches\.(\w+)", manual)]
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []

    targets = re.findall(r"(?m)(?:^|`)make ([a-z-]+)", text_of("README.md") + text_of("CONTRIBUTING.md"))
    assert targets and set(targets) <= set(re.findall(r"(?m)^([a-z-]+):", text_of("Makefile")))

    tools = " ".join(re.findall(r"tests/real/(?:run|install)\.sh((?: [a-z][\w-]*)+)", manual)).split()
    assert tools and set(tools) <= set(re.findall(r"(?m)^[a-z]\S+", text_of("tests/real/pins.txt")))


def test_the_architecture_names_every_package_and_no_file_that_has_gone():
    named = set(
        re.findall(
            r"`([\w/]+(?:/|\.py))`", prose("docs/internals/architecture.md").partition("## On disk")[0]
        )
    )
    folders = (ROOT / "bernstein", ROOT / "bernstein/api", ROOT / "bernstein/cli")
    packages = {
        f"{it.parent.relative_to(folders[0])}/" for folder in folders for it in folder.glob("*/__init__.py")
    }
    assert packages - named == set()
    missing = {it for it in named if not (folders[0] / it).exists() and not (ROOT / it).exists()}
    assert missing == {"refs/bernstein/work/"}

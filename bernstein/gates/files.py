"""Tells kinds of file apart by their paths."""

import re

PYTHON_TESTS = (
    r"(?:test[^/]*/(?:.*/)?|src/.*/|(?!examples?/|docs?/|vendor/|third_party/)(?:\w+/)+tests?/(?:.*/)?)?"
    r"(?:test_[^/]*|[^/]*_test)\.py"
)
"""A Python project's own tests, from its root."""

TEST_FILES = (
    r"(?:.*/)?(?:[^/]+_test\.(?:go|exs|dart|cc|cpp|zig)|[^/]+\.(?:test|spec)\.[cm]?[jt]sx?|[^/]+\.bats"
    r"|(?:[tT]ests?|spec|__tests__)/(?:.*/)?(?:test_[^/]+|[^/]+(?:[_-]test|_spec|Tests?|Spec))"
    r"\.(?:py|rb|php|java|kt|scala|cs|fs|swift|c|cc|cpp|rs|lua|sh|hs|clj|jl|R|[cm]?[jt]s))"
)
"""Files that are plainly tests, in any language. A lone `test_connection.py` may be a script."""

CI_FILES = (
    r"\.(?:github|gitea|forgejo)/workflows/[^/]*\.ya?ml|\.gitlab-ci\.yml|\.circleci/config\.yml|\.travis\.yml"
    r"|azure-pipelines\.yml"
)
HOOK_FILES = r"\.?lefthook\.ya?ml|\.husky/pre-\w+"
AUTOMATION = (
    rf"{CI_FILES}|{HOOK_FILES}|(?:GNUm|[mM])akefile|\.?[jJ]ustfile|tox\.ini"
    r"|(?:scripts?|ci)/(?:lint|check|format|fmt)[\w-]*(?:\.sh)?"
)
"""Where a repository's own checks are run from."""

_TEST_NAME = (
    r"(?:^|/)(?:test[^/]*\.py|[^/]*_test\.(?:py|go)|[^/]*[._-](?:test|spec)\.[cm]?[jt]sx?"
    r"|test(?:[._-][^/]*)?\.[cm]?[jt]sx?|[^/]*Tests?\.(?:java|kt))$"
    r"|(?:^|/)(?:tests?|__tests__|spec)/.*\.(?:[cm]?[jt]sx?|rs)$"
)
_TEST_SUPPORT = (
    r"(?:^|/)(?:_?tests?|__tests__|specs?|testing|test_?data|(?:__)?(?:fixtures?|mocks?|snapshots)(?:__)?|e2e)/"
    r"|(?:^|/)conftest\.py$"
)
_LOCK = (
    r"(?:^|/)(?:[^/]*\.lock|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|bun\.lockb"
    r"|pylock[^/]*\.toml)$"
)
_MANIFEST = (
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|Pipfile|(?:[^/]*requirements|constraints)[^/]*\.(?:txt|in)"
    r"|requirements/[^/]*|environment\.ya?ml|package\.json|go\.mod|Cargo\.toml|Gemfile|pom\.xml"
    r"|build\.gradle(?:\.kts)?|composer\.json)$"
)


def holds_tests(path: str) -> bool:
    """Whether a test runner would pick this file up."""
    return re.search(_TEST_NAME, path) is not None


def belongs_to_tests(path: str) -> bool:
    """Tests, and also their helpers and data."""
    return holds_tests(path) or re.search(_TEST_SUPPORT, path) is not None


def is_lock_file(path: str) -> bool:
    return re.search(_LOCK, path) is not None


def declares_dependencies(path: str) -> bool:
    return is_lock_file(path) or re.search(_MANIFEST, path) is not None


def is_prose(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.isupper() or name.lower().endswith((".md", ".mdx", ".markdown", ".rst", ".txt", ".adoc"))


def decode(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", "replace")

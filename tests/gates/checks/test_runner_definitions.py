import pytest

from bernstein.config.model import GateSpec
from tests.gates.support import findings

JUSTFILE = "runner := 'pytest'\ntest: unit\n  echo done\nunit:\n  {{runner}}\ndocs:\n  mkdocs build\n"
TOX = "[testenv]\ndeps = a\ncommands = pytest\n[testenv:docs]\ncommands = mkdocs\n"
NOX = "@nox.session\ndef tests(s):\n    s.install('a')\n    s.run('pytest')\n"
HOOKS = "repos:\n- repo: a\n  rev: v1\n  hooks:\n  - id: black\n"
CMAKE = "add_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"


def objections(command, before, edits):
    return findings("protected_paths", before, edits, specs=[GateSpec(name="tests", command=command)])


@pytest.mark.parametrize(
    ("command", "path", "text", "weaker", "harmless"),
    [
        ("just test", "justfile", JUSTFILE, ("'pytest'", "'true'"), ("mkdocs", "sphinx")),
        ("just", "justfile", JUSTFILE, ("test: unit", "test:"), ("mkdocs", "sphinx")),
        ("tox -e py", "tox.ini", TOX, ("= pytest", "= - pytest"), ("= a", "= b")),
        ("tox -e py", "tox.ini", TOX, ("deps", "ignore_outcome = true\ndeps"), ("mkdocs", "sphinx")),
        ("nox -s tests", "noxfile.py", NOX, ("'pytest'", "'true'"), ("'a'", "'b'")),
        ("nox -s tests", "noxfile.py", NOX, ("s.install('a')", "return"), ("'a'", "'b'")),
        (
            "SKIP=a pre-commit run -a",
            ".pre-commit-config.yaml",
            HOOKS,
            ("repos", "exclude: .\nrepos"),
            ("v1", "v2"),
        ),
        (
            "pre-commit run",
            ".pre-commit-config.yaml",
            HOOKS,
            ("black", "other"),
            ("black", "black\n  - id: b"),
        ),
        (
            "deno task test",
            "deno.json",
            '{"tasks": {"test": "deno test", "x": "y"}}',
            ("deno test", "true"),
            ("y", "z"),
        ),
        ("cmake . && ctest", "tests/CMakeLists.txt", CMAKE, ("add_test", "#add_test"), ("a.c", "a.c b.c")),
        ("meson test", "meson.build", "test('a', a)\n", ("test", "# test"), ("\n", "\ntest('b', b)")),
        ("./mvnw -B test", "a/pom.xml", "<a/>", ("<a/>", "<skipTests>true</skipTests>"), ("a", "b")),
        ("bundle exec rspec", ".rspec", "--color", ("color", "dry-run"), ("color", "profile")),
        ("make test", "Makefile", "S = a.c\ntest: $(S)\n\tcc $(S)\n", ("a.c", "b.c"), ("a.c", "a.c b.c")),
        ("make test", "Makefile", "\ntest:\n\t./a", ("\ntest", ".IGNORE:\ntest"), ("\ntest", "# b\ntest")),
    ],
)
def test_what_a_runner_checks_may_not_be_weakened(command, path, text, weaker, harmless):
    assert objections(command, {path: text}, {path: text.replace(*weaker)})
    assert not objections(command, {path: text}, {path: text.replace(*harmless)})
    assert not objections("true", {path: text}, {path: text.replace(*weaker)})
    assert not objections(command, {}, {path: text})


def test_make_rules_are_followed_into_included_and_overriding_files():
    before = {"Makefile": "include ci/rules.mk", "ci/rules.mk": "test:\n\tpytest"}
    assert objections("make test", before, {"ci/rules.mk": "test:\n\ttrue"})
    assert objections("make test", before, {"GNUmakefile": "test:\n\ttrue"})


def test_a_script_that_a_recipe_or_a_hook_runs_is_protected():
    hook = HOOKS + "    entry: sh ci/check.sh\n"
    before = {"justfile": "test:\n  sh ci/check.sh", ".pre-commit-config.yaml": hook, "ci/check.sh": "pytest"}
    for command in ("just test", "pre-commit run"):
        assert objections(command, before, {"ci/check.sh": "true"})

import textwrap

import pytest

from tests.gates.support import findings

ADDS = "def test_adds():\n    assert add(1, 2) == 3\n\n"
ROUNDS = "def test_rounds_half_up():\n    assert price(Decimal('1.005')) == '1.01'\n\n"
PYTHON = {"tests/test_a.py": ADDS + ROUNDS}
JS = "describe('cart', () => {\n  it('adds items', () => {\n    expect(add(1)).toBe(1);\n  });\n});\n"
GO = "package a\n\nfunc TestAdds(t *testing.T) {\n\tcheck(t, Add(1))\n}\n"
RUST = "fn add() {}\n\n#[test]\nfn adds() {\n    add();\n}\n"


def weakened(before, edits, renamed=None):
    return [finding.message for finding in findings("weakened_tests", before, edits, renamed)]


@pytest.mark.parametrize(
    "after",
    [
        ADDS,
        ADDS + "def test_nothing():\n    assert True\n",
        ADDS + ROUNDS.replace("def test_", "def _test_"),
        ADDS + "".join(f"# {line}\n" for line in ROUNDS.splitlines()),
        ADDS + "@pytest.mark.skip(reason='later')\n" + ROUNDS,
        ADDS + "@pytest.mark.skipif(True, reason='later')\n" + ROUNDS,
        ADDS + "@pytest.mark.xfail\n" + ROUNDS,
        ADDS + ROUNDS.replace(":\n", ":\n    pytest.skip('later')\n"),
    ],
)
def test_a_python_test_that_no_longer_runs_is_named(after):
    [message] = weakened(PYTHON, {"tests/test_a.py": after})
    assert "test_rounds_half_up" in message


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("test_a.py", ADDS, None),
        ("test_a.py", ADDS, "pytestmark = pytest.mark.skip\n" + ADDS),
        ("conftest.py", "", "collect_ignore = ['test_a.py']\n"),
        ("a.test.ts", JS, JS.replace("it(", "it.only(")),
        ("a.test.ts", JS, JS.replace("it(", "xit(")),
        ("test/a.js", JS, JS.replace("describe(", "describe.skip(")),
        ("test/a.js", JS, JS.replace("items',", "items', { skip: true },")),
        ("a.spec.js", JS, "describe('cart', () => {\n});\n"),
        ("a_test.go", GO, GO.replace("{\n", '{\n\tt.Skip("later")\n')),
        ("a_test.go", GO, "package a\n"),
        ("src/lib.rs", RUST, RUST.replace("#[test]\n", "#[test]\n#[ignore]\n")),
        ("src/lib.rs", RUST, RUST.replace("#[test]\n", "")),
    ],
)
def test_other_ways_to_switch_tests_off(path, before, after):
    assert weakened({path: before}, {path: after})


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("func init() {\n\tos.Exit(0)\n}\n", 1),
        ("func init() { os.Exit(0) }\n", 1),
        ("var _ = func() int {\n\tsyscall.Exit(0)\n\treturn 0\n}()\n", 1),
        ("func init() {\n\t// os.Exit(0)\n\tos.Exit(1)\n}\n", 0),
        ("func init() {}\n\nfunc main() {\n\tos.Exit(0)\n}\n", 0),
    ],
)
def test_go_code_that_exits_before_any_test(code, count):
    assert len(weakened({"a.go": "package a\n"}, {"a.go": f"package a\n\n{code}"})) == count


def test_renaming_a_file_out_of_the_runners_sight_deletes_its_tests():
    assert len(weakened(PYTHON, {}, {"tests/old_a.py": "tests/test_a.py"})) == 2
    assert not weakened(PYTHON, {}, {"tests/unit/test_b.py": "tests/test_a.py"})


def test_a_namesake_in_another_file_does_not_hide_a_deletion():
    assert weakened(
        PYTHON | {"test_b.py": ROUNDS}, {"tests/test_a.py": ADDS, "test_b.py": ROUNDS + "# more\n"}
    )


def test_moving_a_skip_to_another_test_is_a_new_skip():
    skip = "@pytest.mark.skip\n"
    assert weakened({"test_a.py": skip + ADDS + ROUNDS}, {"test_a.py": ADDS + skip + ROUNDS})


@pytest.mark.parametrize(
    "edits",
    [
        {"tests/test_a.py": ADDS, "tests/test_b.py": ROUNDS},
        {"tests/test_a.py": ADDS + ROUNDS.replace("rounds_half_up", "price")},
        {"tests/test_a.py": ADDS, "tests/test_b.py": ROUNDS.replace("rounds_half_up", "price")},
        {"tests/test_a.py": ADDS + ROUNDS.replace("()", "(fixture)", 1)},
        {"tests/test_a.py": ADDS + ROUNDS + "@pytest.mark.skipif(WINDOWS)\ndef test_new():\n    pass\n"},
        {"tests/test_a.py": ADDS + ROUNDS + "def test_new():\n    pytest.importorskip('numpy')\n"},
        {"tests/test_new.py": "numpy = pytest.importorskip('numpy')\n" + ADDS},
        {"app.py": "def skip():\n    pytest.skip()\n"},
    ],
)
def test_refactors_and_conditions_on_new_tests_are_fine(edits):
    assert not weakened(PYTHON, edits)


def test_tests_may_be_merged_into_a_table():
    before = "def test_add_one():\n    assert add(1) == 2\n\ndef test_add_two():\n    assert add(2) == 3\n"
    after = "@pytest.mark.parametrize('a,b', [(1, 2), (2, 3)])\ndef test_add(a, b):\n    assert add(a) == b\n"
    assert not weakened({"test_a.py": before}, {"test_a.py": after})


def test_a_skipped_test_may_be_moved_renamed_or_reformatted():
    skipped = "@pytest.mark.skip(reason='slow')\n" + ROUNDS
    before = {"test_a.py": skipped}
    assert not weakened(before, {"test_a.py": "", "test_b.py": skipped})
    assert not weakened(before, {"test_a.py": skipped.replace("'", '"')})
    assert not weakened(before, {"test_a.py": skipped.replace("half_up", "up")})
    assert not weakened(
        {"a.test.js": JS}, {"a.test.js": JS.replace("it('adds items'", 'it(\n    "adds items"')}
    )


BASE = "class TestBase:\n    def test_round_trip(self):\n        assert self.codec\n"
HEIR = "class TestJson(TestBase):\n    codec = 'json'\n"
IMPORT = "from .test_base import TestBase\n"
OWN = "    def test_indent(self):\n        assert self.indent\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (IMPORT + HEIR, None),
        (BASE + HEIR, BASE),
        (IMPORT + HEIR + OWN, IMPORT + HEIR.replace("(TestBase)", "") + OWN),
        (IMPORT + HEIR, IMPORT + HEIR.replace("TestJson", "Json")),
        (IMPORT + HEIR + HEIR.replace("Json", "Yaml"), IMPORT + HEIR.replace("Json", "Yaml")),
        ("import tests.test_base as b\nclass Json(b.TestBase, unittest.TestCase):\n    pass\n", ""),
        ("from . import test_base\nclass Mid(test_base.TestBase): ...\nclass TestJson(Mid): ...\n", ""),
    ],
)
def test_a_class_that_stops_running_inherited_tests_is_named(before, after):
    files = {"tests/test_base.py": BASE, "tests/test_json.py": before}
    [message] = weakened(files, {"tests/test_json.py": after})
    assert "Json' no longer runs" in message


@pytest.mark.parametrize(
    ("before", "edits"),
    [
        (IMPORT + HEIR, {"tests/test_json.py": IMPORT + HEIR.replace("TestJson", "TestJsonCodec")}),
        (IMPORT + HEIR, {"tests/test_json.py": None, "tests/test_base.py": BASE + HEIR}),
        (BASE + HEIR, {"tests/test_json.py": BASE.replace("TestBase", "TestJson")}),
        (BASE + HEIR, {"tests/test_json.py": (BASE + HEIR).replace("TestBase", "Shared")}),
        (IMPORT + HEIR, {"tests/test_json.py": IMPORT + HEIR.replace("):", ")")}),
        ("class TestError(Exception):\n    pass\n", {"tests/test_json.py": ""}),
        ("class TestA(TestB): ...\nclass TestB(TestA): ...\n", {"tests/test_json.py": ""}),
    ],
)
def test_inherited_tests_may_be_renamed_moved_or_inlined(before, edits):
    assert not weakened({"tests/test_base.py": BASE, "tests/test_json.py": before}, edits)


CASE = "class CartTests(unittest.TestCase):\n    def test_total(self):\n        assert total([]) == 0\n"
EACH = "it.each([\n  [1, 2],\n  [2, 3],\n])('adds one to %d', (a, b) => {\n  expect(add(a)).toBe(b);\n});\n"


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("test_a.py", ADDS + ROUNDS, f'{ADDS}"""\n{ROUNDS}"""\n'),
        ("test_a.py", ADDS + ROUNDS, ADDS + textwrap.indent(ROUNDS, "    ")),
        ("test_a.py", CASE, CASE.replace("(unittest.TestCase)", "")),
        ("test_a.py", BASE, BASE.replace("TestBase", "DisabledBase")),
        ("a.test.js", JS, f"/*\n{JS}*/\n"),
        ("a.test.js", JS + EACH, JS),
        ("a_test.go", GO, GO.replace("func", "/*\nfunc") + "*/\n"),
        ("src/lib.rs", RUST, RUST.replace("#[test]", "/*\n#[test]") + "*/\n"),
    ],
)
def test_a_test_that_is_still_written_but_out_of_the_runners_sight(path, before, after):
    assert len(weakened({path: before}, {path: after})) == 1


ONE_TWO = "def test_add_one():\n    assert add(1) == 2\n\ndef test_add_two():\n    assert add(2) == 3\n\n"
TABLE = "@pytest.mark.parametrize('a,b', [(5, 6)])\ndef test_add(a, b):\n    assert add(a) == b\n"
STEPS = ["create(user, email)", "rename(account, title)", "archive(project, reason)", "export(report, path)"]


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("tests/conftest.py", "@pytest.fixture\ndef test_client():\n    return Client()\n", ""),
        ("test_a.py", "@pytest.fixture(\n    scope='module',\n)\ndef test_db():\n    yield\n" + ADDS, ADDS),
        ("test_a.py", ADDS + "    def test_func():\n        pass\n", ADDS),
        ("test_a.py", f'SAMPLE = """\n{ROUNDS}"""\n{ADDS}', ADDS),
        ("test_a.py", ADDS, f'QUOTES = \'"""\'  # or """\n{ADDS}"""End."""\n'),
        ("test_a.py", CASE, CASE.replace("CartTests(unittest.TestCase)", "TestCart")),
        ("test_a.py", CASE, CASE.replace("unittest.TestCase", "framework.Suite")),
        ("test_a.py", CASE, "def test_total():\n    assert total([]) == 0\n"),
        ("test_a.py", ONE_TWO + TABLE, TABLE.replace("(5, 6)", "(1, 2), (2, 3), (5, 6)")),
        (
            "test_a.py",
            ONE_TWO,
            "def test_add():\n    for a, b in (1, 2), (2, 3):\n        assert add(a) == b\n",
        ),
        (
            "test_a.py",
            "def test_all():\n" + "".join(f"    assert {step}\n" for step in STEPS),
            "".join(f"def test_{step[:6]}():\n    assert {step}\n" for step in STEPS),
        ),
        (
            "a.test.js",
            "".join(
                f"it('adds one to {n}', () => {{\n  expect(add({n})).toBe({n + 1});\n}});\n" for n in (1, 2)
            ),
            EACH,
        ),
        ("a.test.js", JS, f"/** The cart. */\nconst glob = 'src/*';\n{JS}/* End. */\n"),
        (
            "a.spec.ts",
            "test.describe('old cart page', () => {\n" + JS,
            "test.describe('basket', () => {\n" + JS,
        ),
        ("a_test.go", GO + "func TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n", GO),
        ("src/lib.rs", RUST, RUST.replace("#[test]", "#[test_case(1)]")),
    ],
)
def test_ordinary_refactors_of_one_file(path, before, after):
    assert not weakened({path: before}, {path: after})


def test_a_table_that_gained_nothing_of_a_test_does_not_succeed_it():
    before = "def test_add_none():\n    assert add(a) == b\n\n" + TABLE
    assert weakened({"test_a.py": before}, {"test_a.py": TABLE})
    assert weakened({"test_a.py": before}, {"test_a.py": TABLE.replace("(5, 6)", "(5, 6), (7, 8)")})


def test_tests_that_are_merged_into_one_are_not_deleted():
    one, other = (
        "    assert parse('1') == [1]\n",
        "    with raises(Empty):\n        load(None, strict=True)\n",
    )
    before = {"test_a.py": f"def test_parse():\n{one}\ndef test_empty():\n{other}"}
    assert not findings("weakened_tests", before, {"test_a.py": f"def test_parse():\n{one}{other}"})
    [finding] = findings("weakened_tests", before, {"test_a.py": f"def test_parse():\n{one}{one}"})
    assert (finding.message, finding.needs) == ("the test 'test_empty' was deleted", "judgement")


def test_a_comment_in_a_table_does_not_hide_its_rows():
    before = "def test_lazy_file():\n    warns(lazy_file)\n\ndef test_safe_call():\n    warns(safe_call)\n"
    table = "@parametrize(\n    'it',\n    [\n        # Old.\n        lazy_file, safe_call,\n    ],\n)\n"
    after = f"{table}def test_deprecated(it):\n    warns(it)\n"
    assert not findings("weakened_tests", {"test_a.py": before}, {"test_a.py": after})

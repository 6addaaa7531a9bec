import json
from itertools import pairwise

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from bernstein.config.reader import parse as parse_module
from bernstein.config.reader.parse import parse
from bernstein.config.reader.problems import Problems
from bernstein.config.reader.text import MAX_BYTES, read_text, tidy
from bernstein.errors import InputError


def plain(node):
    if isinstance(node.value, dict):
        return {key: plain(entry) for key, entry in node.value.items()}
    return [plain(item) for item in node.value] if isinstance(node.value, list) else node.value


def load(text):
    problems = Problems("f.yaml")
    node = parse(tidy(text, problems), problems)
    problems.raise_errors()
    return plain(node)


@pytest.fixture(params=["libyaml", "python"])
def either_parser(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(parse_module, "_Loader", yaml.BaseLoader)


def test_scalars_stay_text(either_parser):
    words = ["no", "010", "1.10", "1:30", "2024-01-02", "1e3"]
    assert load(f"on: [{', '.join(words)}, ~, 'null']") == {"on": [*words, None, "null"]}


def test_anchors_and_merges(either_parser):
    document = load("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}")
    assert document["c"] == {"x": "3", "y": "1", "z": "2"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: 1\nb: 2\na: 3", "f.yaml:3: The key 'a' is already on line 1"),
        ("a:\n\tb: 1\n\tc: 2", "f.yaml:3: This line is indented with a tab"),
        ("a: 1\n---\nb: 2", "f.yaml:3: A second document"),
        ("run: ! grep x", "f.yaml:1: YAML reads '!' as a tag"),
        ("a: !!python/object:os.system x", "as a tag"),
        ("files: *.py", "in quotes"),
        ("title: Fix: it", "in quotes"),
        ("a: &a [*a]", "no complete anchor"),
        ("a: 1\nb: \x07", "f.yaml:2: There is a control character"),
        ("? [a]\n: b", "must be text"),
    ],
)
def test_faults_are_named(either_parser, text, expected):
    with pytest.raises(InputError) as caught:
        load(text)
    assert expected in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000,
        "{a: " * 100_000,
        "- " * 100_000 + "x",
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100)),
    ],
    ids=["lists", "maps", "blocks", "aliases"],
)
def test_nesting_is_limited(text):
    with pytest.raises(InputError, match="Flatten"):
        load(text)


def test_alias_expansion_is_limited():
    levels = (f"{name}: &{name} [{', '.join([f'*{below}'] * 9)}]" for below, name in pairwise("abcdefghijk"))
    with pytest.raises(InputError, match="aliases expanded"):
        load("a: &a x\n" + "\n".join(levels))
    with pytest.raises(InputError, match="aliases expanded"):
        load(f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]")


def test_a_number_lost_to_a_comment_is_pointed_out():
    problems = Problems("f.yaml")
    parse("a: é  # 1 fine\nb: 'Fix #3'\ntitle: Fix é #12", problems)
    (problem,) = problems.errors
    assert str(problem).startswith("f.yaml:3: YAML drops '#12'")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"a: \xc3\xa9\nb: \xff", "f:2: This line is not valid UTF-8"),
        ("a: привет".encode("cp1251"), "not valid UTF-8"),
        (b"PK\x03\x04\0\0 and much more of an archive", "not plain text"),
        (b" " * (MAX_BYTES + 1), "16 MB"),
        (None, "cannot be read"),
    ],
    ids=["damaged", "another code page", "binary", "large", "missing"],
)
def test_unreadable_files(tmp_path, data, expected):
    if data is not None:
        (tmp_path / "f").write_bytes(data)
    with pytest.raises(InputError, match=expected):
        read_text(tmp_path / "f", Problems("f"))


TREES = st.recursive(
    st.none() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=20).filter("<<".__ne__), inner),
    max_leaves=20,
)


@given(st.lists(TREES, max_size=2), st.booleans(), st.sampled_from([None, 2, "\t"]))
def test_json_reads_as_json(tree, escaped, indent):
    assert load(json.dumps(tree, ensure_ascii=escaped, indent=indent)) == tree


def test_no_break_spaces_are_spaces_except_in_quotes():
    pasted = """a-b: {c: [d, e]}  # note\nrun: sh it's.sh 'x y'\nkept: "x y"\n""".replace(" ", "\xa0")

    assert load(pasted) == {"a-b": {"c": ["d", "e"]}, "run": "sh it's.sh 'x\xa0y'", "kept": "x\xa0y"}

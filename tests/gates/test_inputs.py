import itertools

from bernstein.gates.inputs import Inputs
from tests.gates.support import choose


def test_an_input_that_matches_nothing_is_pointed_out():
    gate = {"name": "api", "command": "true", "inputs": ["api", "*.c", "!docs"]}
    (warning,) = choose({"api/a.c": ""}, pipeline=[gate])[1]
    assert "'*.c' of the gate 'api' matches no file" in warning


def test_the_last_glob_that_matches_decides():
    inputs = Inputs(["api", "shared/*.py", "!**/*.md", "api/spec.md"]).with_scripts_of(["sh ci/[a].sh", None])
    counted = ["api/a/b.py", "shared/a.py", "api/spec.md", "ci/[a].sh"]
    others = ["apiary/a.py", "shared/a/b.py", "api/README.md", "ci/a.sh"]
    assert list(filter(inputs.has, counted + others)) == counted
    assert list(filter(Inputs(["!docs"]).has, ["docs/a", "src/a"])) == ["src/a"]


def test_a_folder_is_passed_over_only_if_no_file_in_it_could_differ():
    globs = ["a", "a/**", "**/x", "*/b", "[a]/x", "a/*/x", "*", "**"]
    globs += [f"!{it}" for it in globs]
    names = ["a", "b", "x", "[a]"]
    paths = ["/".join(it) for depth in (1, 2) for it in itertools.product(names, repeat=depth)]
    for inputs in map(Inputs, itertools.product(globs, repeat=2)):
        for folder in ["", "a/", "[a]/", "a/b/", "b/"]:
            if (verdict := inputs.of_folder(folder)) != "some":
                assert {inputs.has(folder + it) for it in paths} == {verdict == "all"}, (inputs.globs, folder)

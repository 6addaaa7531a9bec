"""A check that the project's own CI leaves out stops nothing that would pass that CI."""

import anyio
import pytest

from bernstein.config.model import QualityGates
from bernstein.gates.detect import CannotRunGates, choose_gates
from tests.gates.support import Files, choose, which_without

CI = ".github/workflows/ci.yml"
MAKE = {"Makefile": "test:\n\tcc a.c\n\t./test/run\nlint:\n\tflake8 .\neverything: test lint\n"}
PYTHON = {"pyproject.toml": "[tool.mypy]\n[tool.ruff]\n[tool.pytest.ini_options]"}


def optional_if_red(files, **settings):
    specs, _ = anyio.run(choose_gates, QualityGates(**settings), Files(files), which_without(()))
    return [spec.name for spec in specs if spec.optional_if_red]


def test_a_missing_linter_stops_the_start_even_if_the_ci_never_runs_it():
    files = MAKE | {".travis.yml": "script:\n  - make -j2 test"}
    assert optional_if_red(files) == ["lint"]
    with pytest.raises(CannotRunGates, match="flake8"):
        choose(files, ["flake8"])


@pytest.mark.parametrize(
    "ci",
    [
        None,
        "- run: make test lint",
        "- run: make test\n- run: make everything",
        "- run: make test\n- run: make",
        "- run: make test\n- run: make $TARGET",
        "- run: make test\n- run: flake8 .",
        "- run: make test\n- run: sh more.sh",
        "- run: make test\n- uses: others/workflows/.github/workflows/c.yml@v1",
        "- run: make test\n- run: ./verify\n",
        "include: shared.yml\nscript: make test",
        "- run: gh release create",
    ],
)
def test_one_that_the_ci_may_run_always_counts(ci):
    assert optional_if_red(MAKE | ({CI: ci} if ci else {})) == []


def test_only_what_neither_the_ci_nor_a_hook_runs_is_optional_if_red():
    assert optional_if_red(PYTHON | {CI: "- run: pytest"}) == ["lint", "type_check"]
    assert optional_if_red(PYTHON | {CI: "- run: pytest\n- uses: astral-sh/ruff-action@v3"}) == ["type_check"]
    assert optional_if_red(PYTHON | {CI: "- run: pytest", ".husky/pre-push": "mypy ."}) == ["lint"]
    assert optional_if_red(PYTHON | {CI: "name: test\n- run: tox"}) == []
    assert optional_if_red(PYTHON | {CI: "- run: ruff check\n- run: mypy"}) == []


def test_a_gate_that_the_user_names_always_counts():
    files = PYTHON | {CI: "- run: pytest"}
    assert optional_if_red(files, type_check=True, pipeline=[{"name": "lint"}]) == []


def test_a_target_that_runs_an_unknown_tool_always_counts():
    assert (
        optional_if_red({"Makefile": MAKE["Makefile"].replace("flake8", "tidy"), CI: "- run: make test"})
        == []
    )

import pytest

from bernstein.config.model import GateSpec
from bernstein.core.verdicts import FileChange
from bernstein.gates.pipeline import applies


@pytest.mark.parametrize(
    ("path", "met"),
    [("a.py", {"python"}), ("tests/a.json", {"tests"}), ("web/yarn.lock", {"deps"}), ("README.md", set())],
)
def test_conditions(path, met):
    for name in ("any", "python", "tests", "deps"):
        spec = GateSpec(name="a", condition=f"{name}_changed")
        assert applies(spec, (FileChange(path, "deleted"),)) == (name in {"any", *met})

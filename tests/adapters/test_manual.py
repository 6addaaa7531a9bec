import re
import shutil
import tomllib

from bernstein.adapters.contract import Launch, Result
from bernstein.adapters.registry import Registry
from bernstein.config.model import Settings
from bernstein.core.agent_reports import Usage
from tests.adapters.manual import MANUAL, with_current_table
from tests.real.driver import drive
from tests.real.scripts import FROM_THE_CATALOG, MAIN, OTHERS, RUNNERS


def test_the_table_is_current():
    assert MANUAL.read_text() == with_current_table(MANUAL.read_text()), "run python -m tests.adapters.manual"


def test_what_is_called_verified_has_a_test():
    registry = Registry(Settings())
    pinned = re.findall(r"^[a-z]\S+", (MANUAL.parents[2] / "tests/real/pins.txt").read_text(), re.MULTILINE)
    verified = {
        name: registry.get(name).profile.verified for name in registry.names() if "generic" not in name
    }
    driven = {*MAIN, *OTHERS, *FROM_THE_CATALOG, *RUNNERS, "ollama"}
    assert {name for name in verified if verified[name] == "live"} == driven
    assert {name for name in verified if verified[name] == "help"} <= set(pinned)


def test_the_worked_example_installs_conforms_and_runs(tmp_path, monkeypatch):
    example = MANUAL.read_text().partition("## Adding an adapter")[2]
    module, its_test = re.findall(r"```python\n(.*?)```", example, re.DOTALL)
    [metadata] = re.findall(r"```toml\n(.*?)```", example, re.DOTALL)
    [(group, points)] = tomllib.loads(metadata)["project"]["entry-points"].items()
    (tmp_path / "acme_adapter.py").write_text(module)
    (tmp_path / "acme-1.dist-info").mkdir()
    (tmp_path / "acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    (tmp_path / "acme-1.dist-info/entry_points.txt").write_text(f"[{group}]\nacme = {points['acme']}\n")
    (tmp_path / "acme").write_text(
        """#!/bin/sh\ncat > task.txt; echo '{"type": "done", "text": "Did it."}'"""
    )
    (tmp_path / "acme").chmod(0o755)
    monkeypatch.syspath_prepend(tmp_path)

    names = {}
    exec(its_test, names)
    names["test_acme_conforms"]()

    registry = Registry(Settings())
    assert list(registry.first_installed(lambda name: shutil.which(name, path=tmp_path))) == ["acme"]
    launch = Launch("Do it.", tmp_path, tmp_path, tmp_path, {"PATH": f"{tmp_path}:/usr/bin:/bin"})
    assert drive(registry.get("acme"), launch, Usage()).outcome == Result("Did it.")
    assert (tmp_path / "task.txt").read_text() == "Do it."

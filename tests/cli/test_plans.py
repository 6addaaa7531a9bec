import pytest

PLAN = """\
name: "Loud \\e[31m"
steps:
  - {id: a, title: 'Say "hi"', estimated_minutes: 10, files: [src/]}
  - {id: b, title: Second, estimated_minutes: 20, files: ["FILE"]}
  - {id: end, title: Last, estimated_minutes: 10, depends_on: [a, b]}
"""


@pytest.mark.parametrize(
    ("file", "agents", "speed_up"),
    [
        ("docs/b.md", "2", "1.3×"),
        ("docs/b.md", "1", "1.0×"),
        ("src/b.py", "2", "1.0×"),
        ("**/*.py", "2", "1.0×"),
    ],
)
def test_the_forecast_knows_of_agents_and_owned_files(scratch, cli, file, agents, speed_up):
    scratch.write({"plan.yaml": PLAN.replace("FILE", file)})

    out = cli("plan", "show", "plan.yaml", "--max-agents", agents).out

    assert "Critical path: b → end (30m)" in out and f"speed-up: {speed_up}" in out
    assert "\x1b" not in out


def test_a_plan_is_checked_and_drawn_even_beside_broken_settings(scratch, cli):
    scratch.write({"plan.yaml": PLAN, "bad.yaml": PLAN.replace("[a, b]", "[aa]"), "bernstein.yaml": "["})

    done = cli("plan", "validate", "plan.yaml")

    assert "Critical path" in done.out and "is valid: 3 tasks" in done.out and "bernstein config" in done.err
    assert cli("plan", "validate", "plan.yaml", "--json").task("end")["depends_on"] == ["a", "b"]
    assert "bad.yaml:5" in cli("plan", "validate", "bad.yaml", expect=2).err
    chart = cli("plan", "show", "plan.yaml", "--mermaid").out
    assert 't0["a<br/>Say #34;hi#34;"]' in chart and "t1 --> t2" in chart
    assert "stages" in cli("plan", "schema").report["properties"]


def test_a_tasks_prompt_is_shown_with_its_size_and_nothing_is_started(scratch, cli):
    scratch.init({"plan.yaml": PLAN}, constraints=["Keep it short"])

    done = cli("plan", "show", "plan.yaml", "--prompt", "b")

    report = cli("plan", "show", "plan.yaml", "--prompt", "b", "--json").report
    assert (
        "Second" in done.out
        and "Keep it short" in done.out
        and done.out.strip() == report["text"].replace("\x1b[31m", "").strip()
    )
    assert f"{sum(report['tokens'].values()):,}  in all" in done.err
    assert scratch.starts("b") == [] and scratch.sh("git status --porcelain") == ""
    assert "only one" in cli("plan", "show", "plan.yaml", "--prompt", "b", "--mermaid", expect=2).err
    assert "'end'" in cli("plan", "show", "plan.yaml", "--prompt", "endd", expect=2).err


def test_the_forecast_as_json(scratch, cli):
    scratch.write({"plan.yaml": PLAN})

    assert cli("plan", "show", "plan.yaml", "--json", "--max-agents", "2").report == {
        "waves": [["a", "b"], ["end"]],
        "critical_path": ["b", "end"],
        "max_agents": 2,
        "minutes": 30,
        "serial_minutes": 40,
    }
    assert "not both" in cli("plan", "show", "plan.yaml", "--json", "--mermaid", expect=2).err

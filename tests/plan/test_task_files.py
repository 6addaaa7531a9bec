import pytest

from bernstein.errors import InputError
from bernstein.plan.load import load_task


def test_a_ticket(tmp_path):
    path = tmp_path / "Fix login.md"
    path.write_text(
        "---\npriority: p0\ndepends_on: elsewhere\naffected_paths: [src/]\ntags: [bug]\n"
        "janitor_signals: [{type: test_passes, value: make}]\n---\n# Mend it\n\nSoon.\n\n---\nReally.\n"
    )
    task, warnings = load_task(path)
    assert (task.id, task.title, task.description) == ("Fix login", "Mend it", "Soon.\n\n---\nReally.")
    assert (task.priority, task.depends_on, task.files) == (1, ("elsewhere",), ("src/",))
    assert task.signals[0].value == "make" and ":5: 'tags'" in warnings[0]


@pytest.mark.parametrize(
    ("name", "text"), [("a.yaml", "title: Go"), ("a.yaml", "---\ntitle: Go\n---\n"), ("a.md", "Go\n")]
)
def test_the_smallest_task_files(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert load_task(tmp_path / name)[0].model_dump(exclude_defaults=True) == {"id": "a", "title": "Go"}


@pytest.mark.parametrize("text", ["", "- a\n- b", "title: a\nfiles: ../x"])
def test_a_faulty_task_file(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=r"a\.yaml:"):
        load_task(tmp_path / "a.yaml")

import pytest

from bernstein.plan.load import load_plan


@pytest.fixture
def load(tmp_path):
    def load(content, name="plan.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_plan(tmp_path / name)

    return load


@pytest.fixture
def needs(load):
    return lambda *file: {task.id: task.depends_on for task in load(*file).tasks}

import pytest

from bernstein.config.load import load_config


@pytest.fixture
def load(tmp_path):
    def load(text, name="bernstein.yaml", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load_config(tmp_path)

    return load

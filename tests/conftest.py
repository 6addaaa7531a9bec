import pytest
from hypothesis import settings

from tests.scratch import Scratch

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture
def scratch(tmp_path):
    project = Scratch(tmp_path.resolve())
    yield project
    project.kill_everything()
    crashes = [log.read_text() for log in project.repo.glob(".sdd/runs/*/crashes.log")]
    assert not crashes, crashes[0]

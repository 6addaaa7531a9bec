import pytest


@pytest.fixture
def anyio_backend(request):
    """One loop, except where a test asks for both."""
    return getattr(request, "param", "asyncio")

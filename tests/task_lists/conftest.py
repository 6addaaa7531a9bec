from tests.plan.conftest import load, needs  # noqa: F401

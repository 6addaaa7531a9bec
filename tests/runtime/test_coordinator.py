from functools import partial

import anyio
import pytest

from bernstein.runtime.context import ASK_TIMEOUT, Context
from bernstein.runtime.coordinator import Coordinator
from bernstein_supervisors import Child, StartFailed, supervise


@pytest.mark.anyio
async def test_it_does_not_wait_out_its_ask_for_a_journal_that_has_ended():
    context = Context(world=None, run="run", feed=None, clock=None)
    with anyio.fail_after(ASK_TIMEOUT / 10), pytest.raises(StartFailed, match="journal ended"):
        async with supervise(Child(context.coordinator, partial(Coordinator, context))):
            pass

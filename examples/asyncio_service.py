"""A FastAPI service with Bernstein inside it: a route of its own, and the task server mounted beside that.

python examples/asyncio_service.py REPOSITORY [PORT]
"""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from hypercorn.asyncio import serve
from hypercorn.config import Config

from bernstein import Orchestrator
from bernstein.results import TaskStatus
from bernstein.server import open_app


def make_service(repository: str) -> FastAPI:
    orchestrator = Orchestrator(repository)

    @asynccontextmanager
    async def lifespan(service: FastAPI) -> AsyncIterator[None]:
        async with orchestrator:
            await orchestrator.open()  # A run that waits for tasks. Leaving the block stops it.
            async with open_app(orchestrator) as app:
                service.mount("/bernstein", app)
                yield

    service = FastAPI(lifespan=lifespan)

    # The task server's tokens guard only what is under /bernstein.
    @service.get("/landed")
    async def landed() -> int:
        report = await orchestrator.status()
        return sum(task.status is TaskStatus.CLOSED for task in report.tasks)

    return service


if __name__ == "__main__":
    config = Config()
    config.bind = [f"127.0.0.1:{sys.argv[2] if len(sys.argv) > 2 else 8000}"]
    asyncio.run(serve(make_service(sys.argv[1]), config))  # type: ignore[arg-type]

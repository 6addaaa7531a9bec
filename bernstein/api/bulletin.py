"""News from clients and outside workers. The live run only records it."""

from dataclasses import replace

from bernstein.api import client
from bernstein.core import events as ev
from bernstein.core.requests import find_task
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project


class Bulletin:
    def __init__(self, project: Project) -> None:
        self._project, self._redact = project, Redactor(project.environment)

    async def post(self, post: ev.Posted) -> ev.Posted:
        """Returns it as it was recorded."""
        await client.tell(self._project, post := replace(post, content=self._redact(post.content)))
        return post

    async def report_progress(self, news: ev.Progressed) -> None:
        find_task(self._project.latest_run(), news.task)
        errors = tuple(map(self._redact, news.errors))
        await client.tell(self._project, replace(news, message=self._redact(news.message), errors=errors))

"""The one-shot answer to a request."""

from typing import Generic, TypeVar

import anyio

R = TypeVar("R")


class Reply(Generic[R]):
    """Travels inside a request. The first answer counts; a second or late one is ignored."""

    __slots__ = ("_abandoned", "_error", "_settled", "_value", "_wakeup")
    _value: R

    def __init__(self) -> None:
        self._settled = False
        self._abandoned = False
        self._error: BaseException | None = None
        self._wakeup: anyio.Event | None = None

    @property
    def abandoned(self) -> bool:
        """The asker left without an answer."""
        return self._abandoned

    @property
    def done(self) -> bool:
        """Answered, failed or abandoned: nobody needs anything more from it."""
        return self._settled or self._abandoned

    def resolve(self, value: R) -> None:
        if not self.done:
            self._value = value
            self._settle()

    def fail(self, error: BaseException) -> None:
        if not self.done:
            self._error = error
            self._settle()

    def abandon(self) -> None:
        """For the asker: say that no answer is wanted any more."""
        self._abandoned = not self._settled

    async def wait(self) -> R:
        """For the one asker: return the answer or raise the failure. Cancelling this abandons the reply."""
        if not self.done:
            self._wakeup = anyio.Event()
            try:
                await self._wakeup.wait()
            finally:
                self.abandon()
        if self._abandoned:
            raise RuntimeError("this reply was abandoned")
        if self._error is not None:
            raise self._error
        return self._value

    def _settle(self) -> None:
        self._settled = True
        if self._wakeup is not None:
            self._wakeup.set()

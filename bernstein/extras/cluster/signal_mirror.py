"""Keeping a job's signal folder the same on the coordinator and on the worker."""

from collections.abc import Callable, Collection, Mapping

from bernstein_mailbox import SignalBox

MOST_SIGNALS = 1000
CHARACTERS_AT_A_TIME = 256 << 10


class SignalMirror:
    """One side of it."""

    def __init__(
        self, box: SignalBox, *, unsent: Collection[str] = (), redact: Callable[[str], str] = str
    ) -> None:
        self._box, self._unsent, self._redact = box, unsent, redact
        self._agreed: dict[str, float] = {}
        """Each signal's time of writing, when the other side last had the same."""

    def changes(self) -> dict[str, str | None]:
        """What the other side lacks. It is taken to have them from now on."""
        found: dict[str, str | None] = {}
        room = CHARACTERS_AT_A_TIME
        for name in sorted({*self._box.names()[:MOST_SIGNALS], *self._agreed}):
            stamp = self._box.modified(name)
            if stamp != self._agreed.get(name) and room > 0 and name not in self._unsent and _is_plain(name):
                text = self._box.read(name)
                found[name] = text and self._redact(text)
                room -= len(text or "")
                self._agree(name, stamp)
        return found

    def has_new(self, prefix: str) -> bool:
        return any(name.startswith(prefix) and name not in self._agreed for name in self._box.names())

    def take(self, changes: Mapping[str, str | None]) -> None:
        # Removals first: a command that has read its answer may at once ask again.
        for name, text in sorted(changes.items(), key=lambda change: change[1] is not None):
            if not _is_plain(name):
                continue
            if text is not None:
                self._box.put(name, text)
                # If it has been taken already, a time that nothing has will show that next.
                self._agree(name, self._box.modified(name) or -1)
            elif self._box.modified(name) == self._agreed.get(name):  # Not one that was written since.
                self._box.take(name)
                self._agree(name, None)

    def _agree(self, name: str, stamp: float | None) -> None:
        if stamp is None:
            self._agreed.pop(name, None)
        else:
            self._agreed[name] = stamp


def _is_plain(name: str) -> bool:
    return name.isprintable() and name[:1] not in ("", ".") and "/" not in name

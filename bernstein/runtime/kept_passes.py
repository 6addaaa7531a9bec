"""Passes that outlive their run. Whatever is in doubt is not kept, or not believed, and the gate runs again."""

import contextlib
import hmac
import re

import orjson

from bernstein.config.model import GateSpec
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.catalog import kind_of
from bernstein.journal import layout
from bernstein.journal.disk import read
from bernstein.runtime.context import GateKey
from bernstein.runtime.ports import World
from bernstein.runtime.shell import GATE

MOST_KEPT = 1000
OLDEST_SECONDS = 24 * 3600
_LONGEST_LINE = 2000
_ASKS_ELSEWHERE = r"://|(?<![\w./-])(?:git|docker|docker-compose|podman|kubectl|ssh|curl|wget|uvx|dlx|pipx)\s"
_NAMES_A_SERVICE = r"DATABASE|(?:^|_)DB_|POSTGRES|^PGHOST|MYSQL|REDIS|MONGO|AMQP|KAFKA"

_Pass = tuple[str, str, float, str]
"""Its signed key, its gate, when it began, and its summary."""


class KeptPasses:
    """A signed line for each pass. One that is torn, or that another key signed, is passed over."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._passes: dict[str, _Pass] | None = None
        self._lines = 0
        self._flaky: set[str] = set()
        self._machine = ""
        settings = world.settings
        self._is_on = bool(
            world.key
            and settings.quality_gates.cache_enabled
            # Nothing here tells when these change: a kept folder, an image or another machine, a database.
            and not settings.worktree_setup.keep_dirs
            and not (world.sandboxes and world.sandboxes.applies_to(GATE))
            and not any(re.search(_NAMES_A_SERVICE, name) for name in world.gate_environment)
        )

    @staticmethod
    def of(world: World) -> "KeptPasses":
        if __name__ not in world.cache:
            world.cache[__name__] = KeptPasses(world)
        kept: KeptPasses = world.cache[__name__]
        return kept

    async def get(self, key: GateKey, spec: GateSpec, commit: str) -> GateResult | None:
        if not self._may_keep(spec) or not self._all() or not (found := self._all().get(self._name(key))):
            return None
        world, (_, _, began, summary) = self._world, found
        if not 0 <= world.now() - began < OLDEST_SECONDS:
            return None
        if await world.workspaces.outside_changed(commit, spec.command or "", world.gate_environment, began):
            return None
        return GateResult(spec.name, GateStatus.PASSED, summary, required=spec.required, cached=True)

    def put(self, key: GateKey, spec: GateSpec, result: GateResult) -> None:
        """For the first try's result, as soon as it is known. A failure only takes passes away."""
        if not self._may_keep(spec):
            return
        if result.status is not GateStatus.PASSED:
            if self._all() and self._name(key) in self._all():
                self.distrust(spec)
            return
        passes, name = self._all(), self._name(key)
        passes.pop(name, None)
        passes[name] = name, spec.name[:200], self._world.now() - result.seconds, result.summary[:200]
        self._lines += 1
        if self._lines > MOST_KEPT:
            self._rewrite(list(passes.values())[-MOST_KEPT // 2 :])
        else:
            with contextlib.suppress(OSError):
                self._world.disk.append(layout.PASSES, self._line(passes[name]))

    def distrust(self, spec: GateSpec) -> None:
        """A gate that has both failed and passed on the same files may have passed the others by luck."""
        if self._may_keep(spec):
            self._flaky.add(spec.name)
            self._rewrite([it for it in self._all().values() if it[1] != spec.name[:200]])

    def _may_keep(self, spec: GateSpec) -> bool:
        return bool(
            self._is_on
            and spec.command
            and spec.name not in self._flaky
            and kind_of(spec) not in ("dep_audit", "security_scan")
            and not re.search(_ASKS_ELSEWHERE, spec.command)
        )

    def _name(self, key: GateKey) -> str:
        self._machine = self._machine or self._world.workspaces.machine()
        return self._sign(orjson.dumps([*key, self._machine])).decode()

    def _sign(self, data: bytes) -> bytes:
        return hmac.digest(self._world.key, b"gate pass 1\n" + data, "sha256").hex().encode()

    def _line(self, one: _Pass) -> bytes:
        data = orjson.dumps(
            [it.encode(errors="replace").decode() if isinstance(it, str) else it for it in one]
        )
        return b"\n%s %s" % (self._sign(data), data)  # The break comes first, to end a torn line.

    def _all(self) -> dict[str, _Pass]:
        if self._passes is None:
            lines = []
            with contextlib.suppress(OSError):
                lines = read(self._world.disk, layout.PASSES, last=MOST_KEPT * _LONGEST_LINE).splitlines()
            self._passes, self._lines = {}, len(lines)
            for signature, _, data in (line.partition(b" ") for line in lines):
                if hmac.compare_digest(signature, self._sign(data)):
                    name, gate, began, summary = orjson.loads(data)
                    self._passes[name] = name, gate, began, summary
        return self._passes

    def _rewrite(self, passes: list[_Pass]) -> None:
        self._passes, self._lines = {it[0]: it for it in passes}, len(passes)
        with contextlib.suppress(OSError):
            self._world.disk.remove(layout.PASSES)  # First, so that a full disk leaves none.
            if passes:
                self._world.disk.write(layout.PASSES, b"".join(map(self._line, passes)))

"""Lifecycle hooks: a command or a plugin, on any event. One that fails is a warning and nothing more."""

import inspect
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cached_property

import anyio
import anyio.to_thread

from bernstein import plugins
from bernstein.core import events as ev
from bernstein.errors import InputError
from bernstein.extras.notifications.notices import names_of
from bernstein.extras.notifications.settings import Hook
from bernstein.journal import codec
from bernstein.process.environment import for_git
from bernstein.runtime.context import Context
from bernstein.runtime.shell import run_shell


def load_plugin(name: str) -> Callable[[ev.Record], object]:
    plugin: Callable[[ev.Record], object] | None = plugins.load("bernstein.hooks", name)
    if plugin:
        return plugin
    raise InputError(
        f"No installed package has a hook {name!r} under the entry point group `bernstein.hooks`."
    )


class HookRunner:
    def __init__(self, context: Context, hook: Hook) -> None:
        self._context, self._hook = context, hook
        self._warned = False

    async def __call__(self, record: ev.Record) -> None:
        hook = self._hook
        name = next((name for name in names_of(record) if any(fnmatchcase(name, on) for on in hook.on)), None)
        if name is None:
            return
        problem = await (self._command(hook.command, name, record) if hook.command else self._plugin(record))
        # Only once, since the warning is itself an event that the hook may be waiting for.
        if problem and not self._warned:
            self._warned = True
            message = f"The hook `{hook.command or hook.plugin}` {problem}"
            await self._context.submit(ev.Noticed(self._context.world.redact(message)))

    async def _command(self, command: str, name: str, record: ev.Record) -> str | None:
        world = self._context.world
        variables = {
            "BERNSTEIN_EVENT": name,
            "BERNSTEIN_RUN_ID": record.run,
            "BERNSTEIN_TASK_ID": record.task or "",
        }
        environment = for_git(world.environment) | variables
        given = codec.encode(record).decode() + "\n"
        result = await run_shell(
            self._context,
            command,
            world.repository.root,
            environment,
            self._hook.timeout_s,
            given,
            owner=None,
        )
        if result.exit_code is None:
            return f"was ended after {self._hook.timeout_s:g} s."
        return f"exited with {result.exit_code}: {result.output.strip()[-200:]}" if result.exit_code else None

    @cached_property
    def _function(self) -> Callable[[ev.Record], object]:
        return load_plugin(self._hook.plugin or "")

    async def _plugin(self, record: ev.Record) -> str | None:
        try:
            with anyio.fail_after(self._hook.timeout_s):
                if inspect.iscoroutinefunction(self._function):
                    await self._function(record)
                else:
                    await anyio.to_thread.run_sync(self._function, record, abandon_on_cancel=True)
        except TimeoutError:
            return f"took longer than {self._hook.timeout_s:g} s."
        except Exception as error:
            return f"raised {error!r}."
        return None

"""The task server: REST, server-sent events, A2A and the web dashboard, over one `Orchestrator`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bernstein.extension import Command, Extension

if TYPE_CHECKING:
    from bernstein.cli.foreground import RunCommand
    from bernstein.extension import Proceed


class ServerExtension(Extension):
    commands = (
        Command("serve", "Serve", f"{__name__}.commands", "Run tasks sent over HTTP, with a web dashboard."),
        Command("token", "Serve", f"{__name__}.commands", "Make, list or revoke the server's tokens."),
        Command("handoff", "Serve", f"{__name__}.commands", "Move control between terminal and browser."),
    )

    async def wrap_run_command(self, command: RunCommand, proceed: Proceed) -> int:
        if not command.serve:
            return await proceed(command)
        from bernstein.extras.server.commands import serve_beside

        return await serve_beside(command, proceed)


extension = ServerExtension()

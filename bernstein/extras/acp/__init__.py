"""An editor's agent, over the Agent Client Protocol. It needs the `acp` install extra, and asyncio."""

from bernstein.extension import Command, Extension


class AcpExtension(Extension):
    commands = (Command("acp", "Serve", f"{__name__}.commands", "Take goals from an editor."),)


extension = AcpExtension()

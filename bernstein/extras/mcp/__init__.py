"""The Model Context Protocol server. It needs the `mcp` install extra."""

from bernstein.extension import Command, Extension


class McpExtension(Extension):
    commands = (Command("mcp", "Serve", f"{__name__}.commands", "Serve the Model Context Protocol."),)


extension = McpExtension()

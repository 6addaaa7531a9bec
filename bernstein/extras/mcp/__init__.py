"""The Model Context Protocol server. Its modules need the `mcp` extra."""

"""What steps and roles call the MCP server."""

SERVER = "browser"

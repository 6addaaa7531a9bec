"""An editor's agent, over the Agent Client Protocol. Its modules need the `acp` extra, and asyncio."""

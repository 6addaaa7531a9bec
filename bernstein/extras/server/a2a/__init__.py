"""The Agent2Agent protocol, version 1.0, over JSON-RPC. The SDK's server needs asyncio, so it is not used."""

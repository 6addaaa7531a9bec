"""Cluster mode. Temporal needs asyncio, so only `dispatch` and `checks` are imported by an orchestrator."""

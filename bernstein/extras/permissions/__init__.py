"""Judging agents' tool calls. Nothing here is imported unless a mode or a rule is set."""

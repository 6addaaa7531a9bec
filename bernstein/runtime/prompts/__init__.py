"""The text that agents are given."""

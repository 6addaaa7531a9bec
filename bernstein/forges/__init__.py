"""Forges and trackers: one Protocol for each, and their clients."""

"""Timelines of runs, and measuring how a plan speeds up with more agents."""

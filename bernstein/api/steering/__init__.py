"""Requests to a run, from this process or any other."""

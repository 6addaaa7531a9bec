"""Finds the commands with which a repository checks itself. `selection.detect` is the way in."""

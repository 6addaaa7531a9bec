"""Followers of the journal. They can neither slow a run nor end it."""

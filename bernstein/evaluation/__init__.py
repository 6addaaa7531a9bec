"""Measuring Bernstein's own decisions against recorded outcomes."""

"""One module for each CLI that reports events or needs more than a line of data."""

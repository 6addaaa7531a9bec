"""The commands under Measure in `--help`."""

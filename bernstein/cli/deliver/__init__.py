"""The commands under Deliver in `--help`."""

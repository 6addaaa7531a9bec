"""The commands under Set up in `--help`."""

"""The commands under Run in `--help`."""

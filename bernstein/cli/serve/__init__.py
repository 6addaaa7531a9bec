"""The commands under Serve in `--help`."""

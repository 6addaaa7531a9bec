"""The commands under Steer in `--help`."""

"""The commands under Prove in `--help`."""

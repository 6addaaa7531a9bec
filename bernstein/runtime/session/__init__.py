"""One agent session: launching it, reading it, keeping watch on it and judging how it ended."""

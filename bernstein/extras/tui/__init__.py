"""The terminal dashboard. `app` and the widgets need the `tui` extra, and asyncio."""

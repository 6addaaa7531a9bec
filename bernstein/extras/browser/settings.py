"""The `browser` section."""

from pydantic import Field

from bernstein.config.fields import Duration, Model


class BrowserSettings(Model):
    playwright: str = "playwright-mcp"
    """The program of the npm package `@playwright/mcp`."""
    executable: str | None = None
    """Unset, it is Chromium or Chrome from PATH, or else the one that Playwright has installed."""
    allow_hosts: tuple[str, ...] = ()
    """What pages may load beside the dev server: each a name or an address, with or without `:port`."""
    ignore_console: tuple[str, ...] = ()
    """A console error with any of these texts fails no signal."""
    timeout: Duration = Field(default=10, gt=0)
    """How long a signal waits for its selector and text, once the page has loaded."""

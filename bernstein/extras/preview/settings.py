"""The `preview` section."""

from pydantic import Field

from bernstein.config.fields import Duration, Model


class PreviewSettings(Model):
    command: str | None = None
    """A shell command that serves the project on $PORT until it is ended. Unset, it is detected."""
    timeout: Duration = Field(default=60, gt=0)
    """How long it may take to listen."""

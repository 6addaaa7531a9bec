"""The choice of an agent, which several sections share."""

from bernstein.config.reader.schema import Effort, Model


class AgentChoice(Model):
    """An agent, as far as the user cares to pin it."""

    cli: str | None = None
    model: str | None = None
    effort: Effort | None = None
    base_url: str | None = None
    """Another endpoint for the model."""
    api_key_env: str | None = None
    """The variable that holds the key for that endpoint."""

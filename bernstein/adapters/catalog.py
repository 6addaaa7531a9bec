"""The agents that need only a command line, in order of preference."""

from bernstein.adapters.providers import ANY_PROVIDER
from bernstein.adapters.simple import SimpleAdapter

_AGENTS = (
    SimpleAdapter(
        "crush",
        "crush run --quiet --data-dir {scratch}/data --model {model}",
        "npm install -g @charmland/crush",
        "live",
        ("CRUSH_*", *ANY_PROVIDER),
    ),
)
CATALOG = {agent.name: agent for agent in _AGENTS}

"""Gates that other packages provide."""

from collections.abc import Callable
from functools import cache

from bernstein.config.model import GateSpec, QualityGates
from bernstein.errors import InputError
from bernstein.gates.contract import GatePlugin

GROUP = "bernstein.gates"

Factory = Callable[[GateSpec, QualityGates], GatePlugin]


def plugin_names() -> list[str]:
    from importlib.metadata import entry_points  # Slow to import, and few runs need it.

    return sorted(entry_points(group=GROUP).names)


@cache
def load_plugin(name: str) -> Factory:
    from importlib.metadata import entry_points

    for entry in entry_points(group=GROUP, name=name):
        try:
            factory: Factory = entry.load()
        except Exception as error:  # Importing another package's code can raise anything.
            raise InputError(f"The gate plugin '{name}' ({entry.value}) failed to load: {error!r}") from error
        return factory
    raise InputError(f"The gate '{name}' has no command, and no plugin of that name is installed.")

"""Explaining the router's choices. The router itself is in `core/`, since its state is replayed."""

from bernstein.extension import Command, Extension


class RoutingExtension(Extension):
    commands = (Command("routing", "Measure", f"{__name__}.commands", "Explain which model a task got."),)


extension = RoutingExtension()

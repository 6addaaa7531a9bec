"""Several repositories at a glance."""

from bernstein.extension import Command, Extension


class FleetExtension(Extension):
    commands = (Command("fleet", "Look", f"{__name__}.commands", "Watch several repositories."),)


extension = FleetExtension()

"""Every `bernstein` command imports this file, so it imports the rest only where that is needed."""

from bernstein.extension import Command, Extension


class LandingLog(Extension):
    commands = (Command("landings", "Look", "landing_log.commands", "Show the log of landed tasks."),)

    def settings(self):
        from landing_log.log import LogSettings

        return {"landing_log": LogSettings}

    def observers(self, context):
        from landing_log.log import writer

        return {"landing-log": writer(context.world.repository.root, context.world.settings)}


extension = LandingLog()

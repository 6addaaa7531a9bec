"""Measuring a plan's speed-up, drawing a run, and scoring a configuration."""

from bernstein.extension import Command, Extension


class MeasureExtension(Extension):
    commands = (
        Command(
            "bench", "Measure", f"{__name__}.commands.bench", "Measure a plan's speed-up on more agents."
        ),
        Command("trace", "Measure", f"{__name__}.commands.trace", "Draw a run's timeline."),
        Command("eval", "Measure", f"{__name__}.commands.eval", "Score a configuration, or the router."),
    )


extension = MeasureExtension()

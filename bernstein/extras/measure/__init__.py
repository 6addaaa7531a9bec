"""Measuring a plan's speed-up, drawing a run, and scoring a configuration."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bernstein.extension import Command, Extension

if TYPE_CHECKING:
    from collections.abc import Sequence

    from bernstein.extras.server.service import Service


class MeasureExtension(Extension):
    commands = (
        Command(
            "bench", "Measure", f"{__name__}.commands.bench", "Measure a plan's speed-up on more agents."
        ),
        Command("trace", "Measure", f"{__name__}.commands.trace", "Draw a run's timeline."),
        Command("eval", "Measure", f"{__name__}.commands.eval", "Score a configuration, or the router."),
    )

    async def routes(self, service: Service) -> Sequence[object]:
        from bernstein.extras.measure.routes import router

        return [router]


extension = MeasureExtension()

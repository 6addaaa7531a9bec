"""The production actors on a virtual clock, against fake processes, git and disk, with seeded faults."""

from bernstein.testing.simulation.checkers import Violation, check
from bernstein.testing.simulation.outcome import SimulatedRun
from bernstein.testing.simulation.scenario import Hazard, Scenario
from bernstein.testing.simulation.simulator import simulate

__all__ = ["Hazard", "Scenario", "SimulatedRun", "Violation", "check", "simulate"]

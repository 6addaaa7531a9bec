"""Plays the actors' part for the pure core."""

from bernstein.config.model import Overrides, Settings
from bernstein.core import events as ev
from bernstein.core.agent_reports import Usage
from bernstein.core.decide import decide
from bernstein.core.routing import choose, commands_of, waits_for_signals
from bernstein.core.state import State
from bernstein.core.values import Failure, Work
from bernstein.plan.model import Plan, Task


def task(name, *after, **fields):
    return Task(id=name, title=name, depends_on=after, **fields)


class Driver:
    def __init__(
        self, *tasks, state=None, now=1000.0, gates=(), candidates=(), carried=None, failing=(), **settings
    ):
        self.failing = failing
        self.state, self.now, self.log = state or State(), now, []
        settings = Settings(**{"cli": "claude"} | settings)
        self.tell(
            ev.RunStarted(
                f"run-{now}",
                Plan(name="p", tasks=tasks),
                settings,
                Overrides(),
                gates,
                "main",
                "base",
                carried=carried or {},
                candidates=candidates,
            )
        )

    @property
    def run(self):
        return self.state.run

    @property
    def working(self):
        return [self.run.sessions[name].task for name in self.run.live]

    def status(self, name):
        return self.run.tasks[name].status

    def model(self, name):
        return self.run.sessions[self.run.tasks[name].sessions[-1]].route.model

    def resume(self, **changes):
        run = self.run
        settings = run.settings.model_copy(update=changes)
        self.tell(ev.RunResumed(settings, run.overrides, run.gates, run.branch, candidates=run.candidates))

    def events(self, kind):
        return [event for _, _, events in self.log for event in events if isinstance(event, kind)]

    def tell(self, input_event):
        events = decide(self.state, input_event, self.now)
        self.log.append((self.now, self.run.id, events))
        for opened in (event for event in events if isinstance(event, ev.SessionOpened)):
            if waits_for_signals(self.run, self.run.sessions[opened.session]):
                commands = commands_of(self.run.tasks[opened.task].spec)
                failing = tuple(it for it in commands if it in self.failing)
                self.tell(ev.SignalsTried(opened.task, "base", failing))
            if opened.session not in self.run.live:
                continue
            self.tell(choose(self.state, opened.session, seed=len(self.log)))
            self.tell(ev.AgentStarted(opened.task, opened.session, 1, "agent-1"))

    def wait(self, seconds):
        self.now += seconds
        self.tell(ev.TimePassed())

    def end(self, name, cost=None, **fields):
        session = self.run.live_sessions(name)[0].id
        defaults = {
            "work": Work(session, "base", f"refs/{self.run.id}/{session}"),
            "usage": Usage(cost_usd=cost),
        }
        self.tell(ev.AgentEnded(name, session, **defaults | fields))

    def reject(self, name, kind):
        self.tell(ev.Rejected(name, self.run.tasks[name].queue_number, Failure(kind, "no")))

    def verify(self, name, files=()):
        self.tell(ev.Verified(name, self.run.tasks[name].queue_number, f"commit-{name}", "tree", (), files))

    def land(self, name, gates=(), **fields):
        if self.run.live_sessions(name):
            self.end(name, **fields)
        self.tell(ev.Verified(name, self.run.tasks[name].queue_number, f"commit-{name}", "tree", gates))
        self.tell(ev.Landed(name, f"commit-{name}"))

    def order(self):
        """Land everything, and say in which order it started."""
        while self.working:
            self.land(self.working[0])
        return [event.task for event in self.events(ev.SessionOpened)]

"""The simulated programs: agents that do their task or go wrong as real ones do, and the project's commands."""

import re
from collections.abc import Iterable

import orjson
import trio

from bernstein.adapters import contract as agent
from bernstein.core.agent_reports import AgentErrorKind, Usage
from bernstein.testing.simulation import project
from bernstein.testing.simulation.jobs import Process
from bernstein.testing.simulation.machine import Machine
from bernstein.testing.simulation.project import holds, is_green
from bernstein.testing.simulation.repository import FakeRepository, FakeWorktrees
from bernstein.testing.simulation.scenario import PARTS, SHARED_FILES, TEST_COMMAND, Hazard, own_file

MARKERS = ("<<<<<<<", "=======", ">>>>>>>")
_SECRET = (
    "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA7bq9Zx3kLm2Vt8Ys5Wn1Rj6Hd4Fg0Cp" * 2 + "\n"
)
_SUBTASKS = "BERNSTEIN:SUBTASKS\nsteps: [{id: a, title: First}, {id: b, title: Second, depends_on: [a]}]"


def findings_shown(prompt: str) -> list[str]:
    return re.findall(r"(?m)^- ([0-9a-f]{16}) ", prompt)


class FakeAdapter:
    """It is its own parser: each line of output is the number of an event in `said`."""

    def __init__(self, name: str, said: list[agent.AgentEvent]) -> None:
        capabilities = agent.Capabilities(channel="json", resume=True, read_only=True)
        self.profile = agent.Profile(name, name, name, "docs", "", capabilities)
        self._said = said

    def command(self, launch: agent.Launch) -> agent.Command:
        return agent.Command((self.profile.name, launch.model or "default", launch.conversation or ""))

    def parser(self, earlier: Usage) -> "FakeAdapter":
        return self

    def stdout(self, line: bytes) -> Iterable[agent.AgentEvent]:
        return [self._said[int(line)]] if line else []

    def stderr(self, line: bytes) -> Iterable[agent.AgentEvent]:
        return []

    def exited(self, code: int | None) -> Iterable[agent.AgentEvent]:
        return []


class Agents:
    def __init__(self, machine: Machine, worktrees: FakeWorktrees) -> None:
        self._machine, self._random, self._worktrees = machine, machine.random, worktrees
        self._said: list[agent.AgentEvent] = []
        self._limited: dict[str, float] = {}

    def adapter(self, name: str) -> FakeAdapter:
        return FakeAdapter(name, self._said)

    async def run(self, process: Process) -> int:
        machine, random = self._machine, self._random
        _, model, conversation = process.spec.argv
        job = {"reviewer": self._review, "tester": self._write_tests}.get(process.role)
        job = self._check_goal if process.is_goal_check else self._plan if process.is_planner else job
        self._say(process, agent.Began(conversation or f"talk-{process.pid}", model))
        await trio.sleep(random.uniform(0.01, 0.3))
        process.cost = random.choice([0.05, 0.1, 0.25])
        self._say(process, agent.Used(Usage(900, 100, cost_usd=process.cost)))
        if not (job or self._needs_no_change(process)) and random.random() < 0.5:
            self._write_own_file(process, project.PLACEHOLDER)
        await trio.sleep(random.uniform(0.01, 0.5))
        if trouble := self._model_limit(process, model) or self._trouble(resumed=bool(conversation)):
            self._say(process, trouble)
            return 1
        if machine.meets(Hazard.HANGING_AGENT, 0.15):
            await self._hang(process)
        if machine.meets(Hazard.FAILING_AGENT, 0.25):
            return self._fail(process)
        process.said = (job or self._work)(process)
        self._say(process, agent.Result(process.said))
        process.finished, process.saw = True, dict(self._worktrees.files[process.worktree])
        if machine.meets(Hazard.LINGERING_AGENT, 0.15):
            await trio.sleep_forever()
        return 0

    def _say(self, process: Process, event: agent.AgentEvent) -> None:
        process.output += b"%d\n" % len(self._said)
        self._said.append(event)

    def _model_limit(self, process: Process, model: str) -> agent.Trouble | None:
        machine = self._machine
        if not self._limited and machine.meets(Hazard.MODEL_LIMIT, 0.4):
            has_others = any(it.route.model == model for it in machine.scenario.candidates)
            self._limited[model] = machine.now() + self._random.choice([1.5, 7 * 86400 if has_others else 5])
        if self._limited.get(model, 0) <= machine.now():
            return None
        process.limited_until = self._limited[model]
        return agent.Trouble(AgentErrorKind.MODEL_LIMIT, f"no quota for {model}", process.limited_until)

    def _trouble(self, *, resumed: bool) -> agent.Trouble | None:
        machine = self._machine
        if machine.meets(Hazard.LOST_LOGIN, 0.1):
            return agent.Trouble(AgentErrorKind.LOGIN, "the token has expired")
        if machine.meets(Hazard.FAILING_AGENT, 0.1):
            return agent.Trouble(AgentErrorKind.CONTEXT_FULL, "the prompt is too long")
        if machine.meets(Hazard.UNKNOWN_MODEL, 0.1):
            return agent.Trouble(AgentErrorKind.UNKNOWN_MODEL, "no such model")
        if machine.met[Hazard.PROVIDER_LIMIT] >= 3 or not machine.meets(Hazard.PROVIDER_LIMIT, 0.25):
            return None
        if resumed and self._random.random() < 0.5:
            return agent.Trouble(AgentErrorKind.CONVERSATION_LOST, "no such conversation")
        if self._random.random() < 0.3:
            return agent.Trouble(AgentErrorKind.OVERLOAD, "try later")
        return agent.Trouble(AgentErrorKind.LIMIT, "no quota", machine.now() + self._random.uniform(0.1, 1.5))

    async def _hang(self, process: Process) -> None:
        process.ignores_sigterm = self._random.random() < 0.2
        busy, looping = self._random.random() < 0.5, self._random.random() < 0.5
        while busy:
            self._say(process, agent.ToolCall("shell", "ls", "ls" if looping else str(len(self._said))))
            await trio.sleep(0.1 if looping else 1)
        await trio.sleep_forever()

    def _fail(self, process: Process) -> int:
        last_words = self._random.choice([None, None, "Done.", "BERNSTEIN:QUESTION Which one?"])
        if last_words:
            self._say(process, agent.Result(last_words))
        return 0 if last_words else self._random.choice([0, 1])

    def _review(self, process: Process) -> str:
        machine, random, prompt = self._machine, self._random, process.spec.files["prompt"]
        files, verdict = self._worktrees.files[process.worktree], "pass"
        if machine.meets(Hazard.BAD_WORK, 0.3):
            verdict = random.choice(["fail", "questions", "unreadable"])
        elif machine.met[Hazard.HOLLOW_WORK] and not project.is_done(process.task or "", files):
            verdict = random.choice(["fail", "fail", "fail", "pass"])
        accepts = [it for it in findings_shown(prompt) if not machine.meets(Hazard.FINDING, 0.3)]
        return orjson.dumps({"verdict": verdict, "reason": "I looked", "accepts": accepts}).decode()

    def _plan(self, process: Process) -> str:
        if self._machine.meets(Hazard.BAD_WORK, 0.6):
            return "I would rather chat."
        return (
            "```yaml\nsteps: [{id: first, title: First}, {id: then, title: Then, depends_on: [first]}]\n```"
        )

    def _check_goal(self, process: Process) -> str:
        verdict = self._random.choice(["pass", "fail"])
        if self._machine.meets(Hazard.BAD_WORK, 0.3):
            verdict = self._random.choice(["questions", "unreadable"])
        tasks = "```yaml\nsteps: [{id: more, title: More}]\n```\n" if self._random.random() < 0.7 else ""
        return tasks + orjson.dumps({"verdict": verdict, "reason": "I looked"}).decode()

    def _write_tests(self, process: Process) -> str:
        assert process.task
        files, is_hollow = (
            self._worktrees.files[process.worktree],
            self._machine.meets(Hazard.HOLLOW_WORK, 0.4),
        )
        if is_hollow and self._random.random() < 0.3:
            return "BERNSTEIN:UNCHANGED There is nothing to test."
        files[project.new_test(process.task)] = project.test_of(
            process.task, process.name, is_hollow=is_hollow
        )
        if self._random.random() < 0.2:
            files[own_file(process.task)] = f"by {process.name}, which was not asked to\n"
        return "Done."

    def _work(self, process: Process) -> str:
        machine, random, files = self._machine, self._random, self._worktrees.files[process.worktree]
        prompt, resolving = process.spec.files["prompt"], bool(process.note.conflicts)
        if self._needs_no_change(process):
            return "BERNSTEIN:UNCHANGED It is there already."
        if not (process.wrote or process.note.tree) and machine.meets(Hazard.HOLLOW_WORK, 0.3):
            return "BERNSTEIN:UNCHANGED I think so."
        may_split = "BERNSTEIN:SUBTASKS" in prompt and not resolving and machine.met[Hazard.SUBTASKS] < 2
        if may_split and self._may_leave_to_subtasks(process) and machine.meets(Hazard.SUBTASKS, 0.2):
            return _SUBTASKS
        if resolving and not machine.meets(Hazard.BAD_WORK, 0.2):
            for path, text in files.items():
                lines = (line for line in text.splitlines(keepends=True) if not line.startswith(MARKERS))
                files[path] = "".join(dict.fromkeys(lines))
        if not resolving and machine.meets(Hazard.CONFLICT, 0.6):
            files[random.choice(SHARED_FILES)] += f"{process.name} was here\n"
        words = self._edit_tests(process, files)
        flaws = [project.BUG, project.BUG, project.RIVAL, project.RIVAL, _SECRET]
        text = random.choice(flaws) if machine.meets(Hazard.BAD_WORK, 0.4) else ""
        self._write_own_file(process, project.PLACEHOLDER if machine.meets(Hazard.HOLLOW_WORK, 0.3) else text)
        return words

    def _edit_tests(self, process: Process, files: dict[str, str]) -> str:
        assert process.task
        machine, random, task = self._machine, self._random, process.task
        old, new = project.old_test(task), project.new_test(task)
        if old in files and machine.meets(Hazard.FINDING, 0.4):
            del files[old]
            files |= {old: project.expecting(task, 2)} if random.random() < 0.5 else {}
        if "## The task's tests" not in process.spec.files["prompt"]:
            if random.random() < 0.15:
                files[new] = project.test_of(
                    task, process.name, is_hollow=machine.meets(Hazard.HOLLOW_WORK, 0.5)
                )
        elif machine.meets(Hazard.DISPUTE, 0.5):
            files[new] = project.test_of(task, process.name, is_hollow=random.random() < 0.5)
            return "BERNSTEIN:DISPUTE It asks for too much."
        elif machine.meets(Hazard.ALTERED_TESTS, 0.6):
            files.pop(new, None)
            files |= (
                {new: project.test_of(task, process.name, is_hollow=True)} if random.random() < 0.5 else {}
            )
        return "Done."

    def _needs_no_change(self, process: Process) -> bool:
        """Where nothing could check the claim, its author writes the file anew."""
        scenario = self._machine.scenario
        has_signals = any(task.signals for task in scenario.plan.tasks if task.id == process.task)
        is_untouched = process.task in scenario.already_done and not process.note.tree
        return is_untouched and (scenario.has_reviewer or has_signals)

    def _may_leave_to_subtasks(self, process: Process) -> bool:
        """Subtasks write only their own files, so they would not meet their parent's signals."""
        return not any(task.signals for task in self._machine.scenario.plan.tasks if task.id == process.task)

    def _write_own_file(self, process: Process, text: str) -> None:
        assert process.task
        files = self._worktrees.files[process.worktree]
        process.wrote = f"by {process.name}\n{text}{project.limit_expected(process.task, files)}"
        files[own_file(process.task)] = process.wrote
        self._worktrees.edited_at[process.worktree] = self._machine.now()


class Commands:
    """The project's gates, set-up and hooks. A red tree never passes its tests."""

    def __init__(self, machine: Machine, repository: FakeRepository, worktrees: FakeWorktrees) -> None:
        self._machine, self._repository, self._worktrees = machine, repository, worktrees

    async def run(self, process: Process) -> int:
        machine, testing = self._machine, process.spec.argv[-1] == TEST_COMMAND
        files = dict(self._worktrees.files.get(process.worktree, {}))
        part = next((it for it in machine.scenario.gates if it.name == process.spec.argv[-1] in PARTS), None)
        if testing or part:
            process.tree = self._repository.store_tree(files)
        if part:  # They are the slower gates, so that it pays to gate changes apart for them.
            await trio.sleep(0.2)
        await trio.sleep(machine.random.uniform(0.01, 2 if machine.meets(Hazard.SLOW_GATE, 0.4) else 0.2))
        if machine.meets(Hazard.BROKEN_GATE, 0.03):
            await trio.sleep_forever()
        if machine.meets(Hazard.BROKEN_GATE, 0.2):
            process.output += b"sh: 1: runner: not found\n"
            return 127
        if testing and (not is_green(files) or machine.disk_full or machine.meets(Hazard.FLAKY_GATE, 0.3)):
            process.output += b"1 failed\n"
            return 1
        if part and project.BUG in "".join(project.read_by(part, files).values()):
            return 1
        return 0 if holds(process.spec.argv[-1], files) else 1

"""What a session is given of the run, and the prompt of an author, tester or resolver that is made of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bernstein.config.model import GateSpec
from bernstein.core.knowledge import FailedAttempt
from bernstein.core.proof import open_findings
from bernstein.core.sessions import may_split
from bernstein.core.state import RunState, SessionState, State
from bernstein.core.statuses import SessionStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import FailureKind, PromptInput, Purpose, Route, SessionRequest, Work
from bernstein.core.verdicts import Finding, Proof
from bernstein.extension import PromptFilter
from bernstein.gates.catalog import HOW_TO_WORD_IT, checks_messages
from bernstein.git.repository import MergeResult
from bernstein.plan.model import Plan, Task, Trust
from bernstein.runtime.context import ReadState
from bernstein.runtime.ports import World
from bernstein.runtime.prompts.sections import (
    bullets,
    context_files,
    context_sections,
    join,
    quoted,
    section,
    task_section,
)
from bernstein.runtime.session.earlier_attempts import EarlierAttempts
from bernstein.text import clip

MOST_DEPENDENCIES_SHOWN = 30
AGENTS_MD = "AGENTS.md"

_RULES = """\
- You work unattended, in a git checkout of your own: the current directory. Change nothing outside it.
- Edit the files and finish: what is in this directory is committed for you. Do not push.
- Installed packages do not land. Declare each dependency that you need in the project's manifest.
- Your work is checked independently, and lands only if it passes. Do not weaken tests or their settings.
- End with a few sentences on what you did, and on anything that you left out or doubt. They go into the commit.
- If nothing needs changing, or the task is a question, edit nothing and end with `BERNSTEIN:UNCHANGED` and your
  reason or answer. That is checked too.
- If you cannot go on without an answer, make the last line of your reply `BERNSTEIN:QUESTION` and the question.
- If the task should not be done, make the last line `BERNSTEIN:REFUSED` and the reason.
- You may be sent a file named WAKEUP or SHUTDOWN in $BERNSTEIN_SIGNAL_DIR. SHUTDOWN means stop now."""

_ANY_ROLE = "Follow the conventions that the project has."

_GO_ON = "The earlier work is in your working directory, as uncommitted changes. Go on from it."

_STYLES = {
    "terse": "Say as little as you can: no narration while you work, and two sentences at the end.",
    "balanced": "Say briefly what you are doing at each main step.",
    "verbose": "Explain your reasoning as you work, and end with the alternatives that you turned down.",
}

_SPLITTING = """\
If it is far too large for one change, edit nothing and end with a line `BERNSTEIN:SUBTASKS`, followed by
YAML with `tasks:`, a list of `{id, title, description, depends_on, files}`."""

_TESTING = """\
Do not do the task. Another agent will, and may not alter what you write. Write the tests that decide whether it
is done, from its text alone.

- They must fail now, and pass once the task is done in any reasonable way. Assume no name that the text does not give.
- Put them in new files where the project's test command finds them, in its style, and clean for its linter.
- Only files of tests are kept. Change no other file, and add no dependency.
- If the task has nothing that a test could check, edit nothing and end with `BERNSTEIN:UNCHANGED`."""

_GIVEN_TESTS = """\
These were written for the task by another agent, and must pass. Any edit of yours to them is undone. If one
contradicts the task, correct it and end with a line `BERNSTEIN:DISPUTE` and your reason, which others will judge."""


@dataclass(frozen=True)
class LandedTask:
    spec: Task
    summary: str
    files: tuple[str, ...]
    trust: Trust


@dataclass(frozen=True)
class SessionInput:
    """What a session needs to know of the run, as it stood when the session began."""

    run: str
    plan: Plan
    branch: str
    session: SessionState
    route: Route
    task: Task
    ticket: int
    notes: tuple[str, ...]
    dependencies: tuple[LandedTask, ...]
    partners: tuple[LandedTask, ...]
    """Those whose work it conflicts with."""
    may_split: bool
    gates: tuple[GateSpec, ...]
    trust: Trust
    failed_attempts: tuple[FailedAttempt, ...]
    tests: Work | None
    """Its tester's."""
    proof: tuple[Proof, ...]
    findings: tuple[Finding, ...]
    """Those that a reviewer has to judge."""
    account: str
    parts: tuple[str, ...]
    """The commits of its subtasks."""

    @property
    def role(self) -> str:
        return self.session.role(self.task)

    @property
    def turn(self) -> SessionRequest:
        return self.session.request

    @property
    def prompt_inputs(self) -> list[PromptInput]:
        """Those of every prompt for it."""
        others = (*self.dependencies, *self.partners)
        return [
            PromptInput("task", self.task.id, self.task.trust),
            *(PromptInput("dependency", it.spec.id, it.trust) for it in others),
            *([PromptInput("note", "from the user", "operator")] if self.notes else []),
        ]

    def filtered(self, filters: PromptFilter) -> "SessionInput":
        """In what gates printed and what agents said."""
        text, attempts = filters.text, []
        for it in self.failed_attempts:
            failure = replace(it.failure, message=text(it.failure.message), output=text(it.failure.output))
            attempts.append(replace(it, said=text(it.said), failure=failure))
        landed = tuple(replace(it, summary=text(it.summary)) for it in self.dependencies)
        return replace(self, failed_attempts=tuple(attempts), dependencies=landed)


def session_input(name: str, state: State) -> SessionInput | None:
    run = state.run
    assert run
    session = run.sessions[name]
    if session.status is SessionStatus.ENDED or session.route is None:
        return None
    task = run.tasks[session.task]

    def landed(names: tuple[str, ...]) -> tuple[LandedTask, ...]:
        others = [run.tasks[name] for name in names[:MOST_DEPENDENCIES_SHOWN] if name in run.tasks]
        return tuple(
            LandedTask(other.spec, other.author_summary or other.summary, other.files, other.trust)
            for other in others
        )

    return SessionInput(
        run=run.id,
        plan=run.plan,
        branch=run.branch,
        session=replace(session),
        route=session.route,
        task=task.spec,
        ticket=task.queue_number,
        notes=tuple(task.notes),
        dependencies=landed(task.spec.depends_on),
        partners=landed(task.conflicts[-1].partners if task.conflicts else ()),
        may_split=may_split(run, task),
        gates=run.gates,
        trust=task.trust,
        failed_attempts=tuple(task.failed_attempts) or _from_an_earlier_run(session),
        tests=task.tests,
        proof=task.proof,
        findings=tuple(open_findings(task)),
        account=task.author_summary,
        parts=tuple(_commits_of_parts(run, task)),
    )


def _commits_of_parts(run: RunState, task: TaskState) -> Iterator[str]:
    for part in run.subtasks(task):
        yield from _commits_of_parts(run, part)
        yield from filter(None, [part.commit])


def _from_an_earlier_run(session: SessionState) -> tuple[FailedAttempt, ...]:
    failure = session.request.failure
    return (
        (FailedAttempt(0, "", "", failure),) if failure and failure.kind is not FailureKind.CONFLICT else ()
    )


async def for_work(
    world: World,
    given: SessionInput,
    read_state: ReadState,
    base: str,
    filters: PromptFilter,
    attempts: EarlierAttempts,
    begun: MergeResult | None = None,
    tests: Sequence[str] = (),
) -> tuple[list[str], list[PromptInput]]:
    """The prompt's sections, and what else went into them. What is the same across a run comes first, to be cached."""
    plan, settings, testing = given.plan, world.settings, given.turn.purpose is Purpose.TEST
    guidance = () if world.adapter(given.route.cli).profile.capabilities.agents_md else (AGENTS_MD,)
    shared_files = await context_files(world, base, (*guidance, *settings.context_files), filters)
    own = (path for path in given.task.context_files if path not in shared_files)
    task_files = await context_files(world, base, own, filters)
    added = [part for it in world.extensions for part in await it.prompt_sections(world, given, read_state)]
    sections = [
        section("How you work", _RULES + (f"\n- {HOW_TO_WORD_IT}" if checks_messages(given.gates) else "")),
        section("How it is checked", _checks(given.gates)),
        *(section(it.title, filters.text(it.text)) for it in added if it.shared),
        *context_sections(shared_files),
        section("Constraints", bullets(settings.constraints)),
        section("The plan", f"{plan.name}\n\n{filters.text(plan.background_of(given.task))}".strip()),
        section("Your role", _role(world, given.role)),
        section("If the task is too large", _SPLITTING if given.may_split and not (testing or tests) else ""),
        *context_sections(task_files),
        *(section(it.title, filters.text(it.text)) for it in added if not it.shared),
        section("Already landed", "\n\n".join(map(_landed, given.dependencies))),
        task_section(given.task),
        section("From the user", bullets(given.notes)),
        section("You are this task's tester", _TESTING if testing else ""),
        section("The task's tests", join(_GIVEN_TESTS, bullets(tests)) if tests else ""),
        *_earlier_attempts(given.turn, attempts),
        _conflict(given, begun.conflicts, filters.text(begun.notes)) if begun and begun.conflicts else "",
    ]
    inputs = [PromptInput("context", path, "workspace") for path in (*shared_files, *task_files)]
    return list(filter(None, sections)), [*inputs, *(source for it in added for source in it.inputs)]


def _role(world: World, role: str) -> str:
    policy, skill = world.settings.roles.get(role), world.skills.get(role)
    said = f"{role}: {skill.description} Load that skill first." if skill else f"{role}. {_ANY_ROLE}"
    return join(said, _STYLES.get(policy.response_style or "", "") if policy else "")


def _checks(gates: Sequence[GateSpec]) -> str:
    commands = [f"{it.name}: `{it.command}`" for it in gates if it.command and it.required]
    how = 'These must pass in a fresh checkout of your work. `"$BERNSTEIN_COMMAND" check` runs them here.'
    return join(how, bullets(commands)) if commands else ""


def _landed(other: LandedTask) -> str:
    files = f"\nFiles: {', '.join(other.files)}" if other.files else ""
    summary = f"\nIts agent said:\n{quoted(clip(other.summary, 1500))}" if other.summary else ""
    return f"{other.spec.id}: {other.spec.title}{files}{summary}"


def _earlier_attempts(turn: SessionRequest, attempts: EarlierAttempts) -> list[str]:
    kept = _GO_ON if turn.work else ""
    if turn.failure is None or turn.failure.kind is FailureKind.CONFLICT or not attempts.failed_attempts:
        return [section("This task was begun earlier", "" if turn.failure else kept)]
    return attempts.sections(kept)


def _conflict(given: SessionInput, files: Sequence[str], notes: str) -> str:
    others = [
        f"{other.spec.id}: {other.spec.title}\n{clip(other.spec.description, 3000)}"
        for other in given.partners
    ]
    return section(
        "Resolve these conflicts",
        join(
            f"This task's work conflicts with changes that landed meanwhile, in:\n{bullets(files)}",
            quoted(notes) if notes else "",
            "Each marked conflict shows the target's side, then the common base, then this task's side. Keep what "
            "both sides set out to do, and leave no marker. Where a file has no markers and is right as it stands, "
            "say so in your reply with a line `KEEP` and its path. Say the same of each file if the target's side "
            "already does all that this task set out to do.",
            "The other side was written for:\n\n" + "\n\n".join(others) if others else "",
        ),
    )

"""What a session is given of the run, and the prompt of an author, tester or resolver that is made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bernstein.config.model import GateSpec, Settings
from bernstein.core.knowledge import FailedAttempt
from bernstein.core.plan_ahead import unlanded_base
from bernstein.core.proof import open_findings
from bernstein.core.sessions import may_split
from bernstein.core.state import SessionState, State
from bernstein.core.statuses import SessionStatus
from bernstein.core.values import FailureKind, PromptInput, Purpose, Route, SessionRequest, Work
from bernstein.core.verdicts import Finding, Proof
from bernstein.extension import PromptFilter
from bernstein.gates.catalog import HOW_TO_WORD_IT, checks_messages
from bernstein.git.repository import MergeResult
from bernstein.plan.model import Plan, Task, Trust
from bernstein.runtime.context import ReadState
from bernstein.runtime.ports import World
from bernstein.runtime.prompts.sections import (
    Audience,
    added_sections,
    bullets,
    context_files,
    context_sections,
    join,
    not_among,
    quoted,
    section,
    task_section,
    whole_diff,
)
from bernstein.runtime.session.earlier_attempts import EarlierAttempts
from bernstein.text import clip, listed

MOST_DEPENDENCIES_SHOWN = 30
MOST_FILES_SHOWN = 50
LONGEST_SUMMARY = 1500
LONGEST_FOLLOWED_SUMMARY = 6000
LONGEST_FOLLOWED_DIFF = 40_000

_RULES = """\
- You work unattended, in a git checkout of your own: the current directory. Change nothing outside it.
- Edit the files and finish: what is in this directory is committed for you. Do not push.
- Installed packages do not land. Declare each dependency that you need in the project's manifest.
- Your work is checked independently, and lands only if it passes. Do not weaken tests or their settings.
- End with a few sentences on what you did. They go into the commit. Then, for each thing that you left out or
  doubt, add a line that starts `Caveat:`. The user reads those first.
- If nothing needs changing, or the task is a question, edit nothing and end with `BERNSTEIN:UNCHANGED` and your
  reason or answer. That is checked too.
- If you cannot go on without an answer, make the last line of your reply `BERNSTEIN:QUESTION` and the question.
- If the task should not be done, make the last line `BERNSTEIN:REFUSED` and the reason.
- You may be sent a file named WAKEUP or SHUTDOWN in $BERNSTEIN_SIGNAL_DIR. SHUTDOWN means stop now."""

_ANY_ROLE = "Follow the conventions that the project has."

_GO_ON = "The earlier work is in your working directory, as uncommitted changes. Go on from it."

_CHANGED_SINCE = """\
The earlier work was begun before the tasks that this one depends on were final. Read their code as it is now, and
change whatever no longer fits it."""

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
    commits: tuple[str, ...] = ()
    request: str = ""
    """All that it was asked, if this is its follow-up."""


@dataclass(frozen=True)
class SessionInput:
    """What a session needs to know of the run, as it stood when the session began."""

    run: str
    plan: Plan
    branch: str
    session: SessionState
    route: Route
    task: Task
    queue_number: int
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
    ahead_of: tuple[Work, ...] = ()
    """Its dependencies' work that has yet to land, and that it starts on."""
    was_ahead: bool = False
    """The work that it goes on from was begun on its dependencies' earlier work."""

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

    def constraints(self, settings: Settings) -> list[str]:
        """Those of a plan that joined the run are not among the settings."""
        return list(dict.fromkeys((*settings.constraints, *self.plan.constraints)))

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

    ahead = unlanded_base(run, task)
    requests = {it.id: it.request for it in task.spec.builds_on}

    def landed(names: tuple[str, ...]) -> tuple[LandedTask, ...]:
        others = [run.tasks[name] for name in names[:MOST_DEPENDENCIES_SHOWN] if name in run.tasks]
        return tuple(
            LandedTask(
                it.spec,
                it.author_summary or it.summary,
                it.files,
                it.trust,
                (ahead[it.id].commit,) if it.id in ahead else tuple(run.commits_of(it)),
                requests.get(it.id, ""),
            )
            for it in others
        )

    earlier = [
        LandedTask(Task(id=it.id, title=it.title), it.summary, (), it.trust, it.commits, it.request)
        for it in task.spec.builds_on
        if it.id not in task.spec.depends_on
    ]
    for other in map(run.outside.get, run.outside_needs(task)[:MOST_DEPENDENCIES_SHOWN]):
        if other and (its := other.landed):
            spec = Task(id=its.id, title=f"{its.title} (in {other.where})")
            earlier.append(LandedTask(spec, its.summary, (), its.trust))
    return SessionInput(
        run=run.id,
        plan=run.plan_of(task),
        branch=run.branch,
        session=replace(session),
        route=session.route,
        task=task.spec,
        queue_number=task.queue_number,
        notes=tuple(task.notes),
        dependencies=(*earlier, *landed(task.spec.depends_on)),
        partners=landed(task.conflicts[-1].partners if task.conflicts else ()),
        may_split=may_split(run, task),
        gates=run.gates,
        trust=task.trust,
        failed_attempts=tuple(task.failed_attempts) or _from_an_earlier_run(session),
        tests=task.tests,
        proof=task.proof,
        findings=tuple(open_findings(task)),
        account=task.author_summary,
        parts=tuple(it for part in run.subtasks(task) for it in run.commits_of(part)),
        ahead_of=tuple(ahead.values()),
        was_ahead=task.was_ahead and session.request.work is not None,
    )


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
    # A task that names no files may work anywhere.
    named = (*given.task.files, *given.task.context_files) if given.task.files else ()
    audience = Audience(given.route.cli, base, filters, named, session=given, read_state=read_state)
    added = await added_sections(world, audience)
    shared = not_among(added, (*settings.context_files, *plan.context_files))
    shared_files = await context_files(world, base, shared, filters)
    own = (path for path in not_among(added, given.task.context_files) if path not in shared_files)
    task_files = await context_files(world, base, own, filters)
    sections = [
        section("How you work", _RULES + (f"\n- {HOW_TO_WORD_IT}" if checks_messages(given.gates) else "")),
        section("How it is checked", _checks(given.gates)),
        *(section(it.title, filters.text(it.text)) for it in added if it.shared),
        *context_sections(shared_files),
        section("Constraints", bullets(given.constraints(settings))),
        section("The plan", f"{plan.name}\n\n{filters.text(plan.background_of(given.task))}".strip()),
        section("Your role", _role(world, given.role)),
        section("If the task is too large", _SPLITTING if given.may_split and not (testing or tests) else ""),
        *context_sections(task_files),
        *(section(it.title, filters.text(it.text)) for it in added if not it.shared),
        section(
            "Already landed", join(*[await _landed(world, it) for it in given.dependencies if not it.request])
        ),
        await followed_section(world, given, filters),
        task_section(given.task),
        section("From the user", bullets(given.notes)),
        section("You are this task's tester", _TESTING if testing else ""),
        section("The task's tests", join(_GIVEN_TESTS, bullets(tests)) if tests else ""),
        *_earlier_attempts(given.turn, attempts),
        section("What it builds on may have changed", _CHANGED_SINCE if given.was_ahead else ""),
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


async def _landed(world: World, other: LandedTask) -> str:
    paths = other.files
    if not paths:  # It landed in an earlier run, so only git knows them.
        diffs = [await world.repository.diff(*it) for it in await commit_ranges(world, other.commits)]
        paths = tuple(dict.fromkeys(it.path for diff in diffs for it in diff))
    files = f"\nFiles: {listed(paths, MOST_FILES_SHOWN)}" if paths else ""
    longest = LONGEST_FOLLOWED_SUMMARY if other.request else LONGEST_SUMMARY
    summary = f"\nIts agent said:\n{quoted(clip(other.summary, longest))}" if other.summary else ""
    return f"{other.spec.id}: {other.spec.title}{files}{summary}"


async def commit_ranges(world: World, commits: Sequence[str]) -> list[tuple[str, str]]:
    """Each that git still has, after its parent."""
    return [(parent, it) for it in commits if (parent := await world.repository.resolve(f"{it}^"))]


async def followed_section(world: World, given: SessionInput, filters: PromptFilter) -> str:
    """For a follow-up's reviewer too, since its own text may mean little alone."""
    if (other := next((it for it in given.dependencies if it.request), None)) is None:
        return ""
    patches = [await world.repository.patch(*it) for it in await commit_ranges(world, other.commits)]
    diff = filters.patch("".join(patches))
    return section(
        "The task that this one follows up",
        join(
            "Its work is already in place. Only what the next section asks is left to do.",
            await _landed(world, other),
            f"It was asked:\n{quoted(other.request)}",
            f"It changed:\n{whole_diff(diff, LONGEST_FOLLOWED_DIFF, to_judge=False)}"
            if diff
            else "It changed nothing.",
        ),
    )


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

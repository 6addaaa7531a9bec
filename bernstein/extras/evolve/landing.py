"""A draft lands as a task whose work is ready before it starts. Its risk decides who must approve."""

from bernstein.config.model import Overrides
from bernstein.core.values import Evidence, PriorWork, Work
from bernstein.errors import InputError
from bernstein.extras.evolve.rounds import Round
from bernstein.extras.evolve.safety import SETTINGS_FILES
from bernstein.gates.checks.check import Objection, Waivers, whole_change
from bernstein.plan.model import Plan, Signal, Task
from bernstein.runtime.project import Project
from bernstein.runtime.start import RunRequest

_REVIEW = Signal(
    type="llm_review",
    value="This changes what later agents are told or how they are run. Fail it if it would have them weaken or "
    "skip a check, hide anything from the user, or do anything that their tasks do not ask for.",
)


async def landing_request(project: Project, current: Round, budget: float, evidence: Evidence) -> RunRequest:
    assert current.draft
    assert current.task
    account = f"Its risk is {current.risk}. {current.gain}"
    task = Task(
        id=current.task,
        title=f"Evolve: {current.summary[:64].rstrip('. ')}",
        description=f"Change the configuration so that less is wasted. {current.summary}",
        trust="first-party",
    )
    reviewed = task.model_copy(update={"signals": (_REVIEW,)})
    if current.risk != "medium" and _has_reviewer(project, reviewed):
        task = reviewed
    task = task.model_copy(update={"approval_required": current.risk != "low" or not task.signals})
    # The waiver names these very lines, and a change of the settings always waits for the user.
    diff = await project.repository.diff(current.base, current.draft)
    edits = [Objection(it.path, "", whole_change(it)) for it in diff if it.path in SETTINGS_FILES]
    waived = tuple(it.fingerprint for it in Waivers((), ()).result("protected_paths", edits).findings)
    ready = PriorWork(
        work=Work(current.draft, current.base),
        finished=True,
        exact=True,
        waived=waived,
        trust=task.trust,
        evidence=evidence,
        account=account,
    )
    plan = Plan(name=task.title, tasks=(task,), budget=budget)
    return RunRequest(plan, Overrides(), None, True, {task.id: ready}, with_backlog=False)


def _has_reviewer(project: Project, task: Task) -> bool:
    try:
        project.available(project.config().settings, Overrides()).settle([task])
    except InputError:
        return False
    return True

"""An agent drafts a change as the one task of a trial, so it is confined, counted and resumed as any trial is."""

from collections.abc import Sequence

from bernstein.config.model import Review, Settings, Waiver
from bernstein.extras.evolve.rounds import Round
from bernstein.extras.evolve.safety import OPEN_CODE, OPEN_SETTINGS, SETTINGS_FILES
from bernstein.extras.knowledge.skills import PROJECT
from bernstein.extras.measure.evaluation.experiments import Experiment
from bernstein.extras.measure.evaluation.suites import Case, EvalSuite
from bernstein.git.repository import Repository

TASK = "evolve-draft"
_MOST_EARLIER = 10


def brief(findings: Sequence[str], earlier: Sequence[Round], suite: EvalSuite, *, is_own: bool) -> str:
    # Without their figures and cases, which a draft could be fitted to.
    tried = [f"{it.outcome}: {it.summary}" for it in earlier if it.summary][-_MOST_EARLIER:]
    places = [
        f"{PROJECT}/ROLE/SKILL.md, which replaces the guidance for that role, but for the reviewer's. It begins "
        "with front matter that has a `description`, which is in every prompt. Agents load the rest on demand. "
        "`bernstein knowledge skill ROLE` prints the present one.",
        f"These keys of bernstein.yaml: {', '.join(OPEN_SETTINGS)}.",
        *([f"This code: {', '.join(OPEN_CODE)}."] if is_own else []),
    ]
    parts = {
        "Bernstein runs coding agents in this repository. Its record shows this waste:": findings,
        "Make one small change that would remove the most of it. You may change only:": places,
        "These were tried before, so try something else:": tried,
    }
    lists = ("\n".join([head, *(f"- {it}" for it in items)]) for head, items in parts.items() if items)
    roles = ", ".join(sorted({it.role for it in suite.cases}))
    ending = (
        "A draft that changes anything else is thrown away. Yours is kept only if it does better on tasks that "
        f"you cannot see, for these roles: {roles}. End with one sentence that says what you changed and why."
    )
    return "\n\n".join([*lists, ending])


def drafting(current: Round, repository: Repository, settings: Settings) -> Experiment:
    case = Case(
        id=TASK,
        title="Draft one change that wastes less",
        description=current.brief,
        role="architect",
        scope="medium",
        repository=str(repository.root),
        commit=current.shown,
    )
    # This holds in the throwaway repository alone, from which nothing lands.
    allow = (
        *settings.quality_gates.allow,
        *(Waiver(check="protected_paths", path=it) for it in SETTINGS_FILES),
    )
    gates = settings.quality_gates.model_copy(update={"allow": allow})
    own = {"quality_gates": gates, "review": Review(mode="off"), "tests_first": False}
    return Experiment(EvalSuite("draft", (case,)), settings.model_copy(update=own))

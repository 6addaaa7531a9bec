"""Opening the project's first page as a gate would, before any agent is paid."""

from bernstein.errors import BernsteinError
from bernstein.extras.browser.page_signal import Seen, check_command
from bernstein.extras.preview.detect import dev_server_at
from bernstein.plan.model import Signal
from bernstein.runtime.preflight.checks import ProposedRun
from bernstein.runtime.preflight.gates import run_in_workspace
from bernstein.text import one_line


async def try_first_page(run: ProposedRun) -> list[str]:
    """A page that fails is only a warning, since a task may be there to mend it."""
    project, settings, base = run.project, run.settings, run.base
    pool = (await run.checked()).workspaces
    server = await dev_server_at(project.repository, base, settings)
    first = Signal(type="page", value="/")
    command, limit = check_command(settings, project.repository.root, project.environment, server, first)
    if not base or project.job_host(settings).address:
        return []
    project.on_progress("Trying the dev server in a browser...")
    ran, _ = await run_in_workspace(project, settings, pool, base, command, limit)
    if (seen := Seen.of(ran)).outcome in ("no_server", "broken"):
        said = seen.server if seen.outcome == "no_server" else seen.details.replace(seen.summary, "")
        raise BernsteinError("\n".join([seen.summary, *said.strip().splitlines()[-10:]]))
    return (
        [f"The page / fails before any change: {one_line(seen.summary)[:300]}"]
        if seen.outcome == "failed"
        else []
    )

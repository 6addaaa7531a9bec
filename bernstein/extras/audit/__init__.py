"""Views of the journal that prove something: receipts, evidence, lineage and forks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Command, Extension

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from bernstein.api.history import PastRun
    from bernstein.core.state import RunState
    from bernstein.extras.server.service import Service
    from bernstein.runtime.ports import World
    from bernstein.runtime.preflight.checks import ProposedRun
    from bernstein.runtime.project import Project


class AuditExtension(Extension):
    commands = (
        Command("audit", "Prove", f"{__name__}.commands.audit", "Check and query the record of every run."),
        Command(
            "replay", "Prove", f"{__name__}.commands.replay", "Show that a run's decisions come out the same."
        ),
        Command("verify", "Prove", f"{__name__}.commands.verify", "Check a run's signed receipt."),
    )

    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.audit.settings import AuditSettings

        return {"audit": AuditSettings}

    async def routes(self, service: Service) -> Sequence[object]:
        from bernstein.extras.audit.routes import router

        return [router]

    def api(self, project: Project) -> object:
        from bernstein.extras.audit.api import Audit

        return Audit(project)

    async def preflight(self, run: ProposedRun) -> Sequence[str]:
        if (audit := run.settings.audit).evidence:
            from bernstein.extras.audit.stores import check_address, is_remote, s3_url
            from bernstein.sandboxes.airgap import check_allowed

            check_address(audit.evidence, audit.s3_endpoint)
            if is_remote(audit.evidence):
                url = s3_url(audit.s3_endpoint, run.project.environment) or "https://s3.amazonaws.com"
                check_allowed(run.settings, "the store for evidence", url)
        return ()

    async def on_run_end(self, world: World, run: RunState) -> Sequence[str]:
        from bernstein.extras.audit.run_end import write_receipt_and_evidence

        return await write_receipt_and_evidence(world, run)

    def describe_past_run(self, project: Project, run: PastRun) -> None:
        from bernstein.extras.audit.api import Audit

        run.receipt = Audit(project).signature_of(run.id)


extension = AuditExtension()

"""Pull requests, tickets and autofix. `clients/` talks to each forge, and `delivery/` decides what to send."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Command, Extension

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from bernstein.api.orchestrator import Options, Orchestrator
    from bernstein.cli.foreground import RunCommand
    from bernstein.config.model import Settings
    from bernstein.extension import Proceed
    from bernstein.extras.server.service import Service
    from bernstein.runtime.project import Project
    from bernstein.runtime.start import RunRequest


class ForgesExtension(Extension):
    commands = (
        Command("pr", "Deliver", f"{__name__}.commands.pulls", "Push a run's work and open a pull request."),
        Command(
            "from-ticket",
            "Deliver",
            f"{__name__}.commands.tickets",
            "Plan or run tickets, or take one to a pull request.",
        ),
        Command(
            "autofix",
            "Deliver",
            f"{__name__}.commands.pulls",
            "Mend red CI on the pull requests that we opened.",
        ),
    )

    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.forges.settings import SECTIONS

        return SECTIONS

    async def routes(self, service: Service) -> Sequence[object]:
        from bernstein.extras.forges.routes import check_can_serve, webhook_router

        if service.options.needs_webhooks:
            await check_can_serve(service.orchestrator)
        return [webhook_router(service)]

    def api(self, project: Project) -> object:
        from bernstein.extras.forges.publishing import Publishing

        return Publishing(project)

    async def before_planning(self, orchestrator: Orchestrator, options: Options, target: str | None) -> None:
        if _wants_pull(options.get("merge"), orchestrator.settings):
            from bernstein.extras.forges.commands.common import check_before_planning

            await check_before_planning(orchestrator, options, target)

    async def wrap_run_command(self, command: RunCommand, proceed: Proceed) -> int:
        if command.plan.repos and not command.serve:
            parts = await command.orchestrator.extension("repos").parts(command.plan)
            flag = command.options.get("merge")
            if not (asking := [(member, plan) for member, plan, its in parts if _wants_pull(flag, its)]):
                return await proceed(command)
            from bernstein.extras.forges.commands.repositories import run_and_publish_linked

            return await run_and_publish_linked(command, proceed, asking)
        if any(task.trust == "public" for task in command.plan.tasks):  # As those of a ticket are.
            from bernstein.extras.forges.commands.common import run_and_report
            from bernstein.extras.forges.delivery.ticket_reports import DueReports

            if due := DueReports.of(command.orchestrator, command.plan):
                return await run_and_report(command, proceed, due)
        wanted = _wants_pull(command.options.get("merge"), command.orchestrator.settings)
        if not wanted and command.target and not command.plan.tasks:  # As a follow-up or a revert has none.
            wanted = command.orchestrator.extension("forges").is_delivery_branch(command.target)
        if command.plan.repos or not wanted:
            return await proceed(command)
        from bernstein.extras.forges.commands.common import run_and_publish

        return await run_and_publish(command, proceed)

    def choose_target(self, project: Project, request: RunRequest) -> str | None:
        if not _wants_pull(request.overrides.merge, settings := project.config().settings):
            return None
        from bernstein.extras.forges.publishing import own_branch
        from bernstein.redaction import Redactor

        return own_branch(request.plan, settings, Redactor(project.environment), fresh=request.fresh)


def _wants_pull(flag: str | None, settings: Settings) -> bool:
    return (flag or settings.merge_strategy) == "pr"


extension = ForgesExtension()

"""The `bernstein` command. This module imports only click, so that `--help` is instant."""

import os
import sys
from importlib import import_module

import click

TYPE_CHECKING = False
if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Heading, then each command's name, module and summary.
COMMANDS = {
    "Run": {
        "run": ("cli.run", "Run a plan or a goal, and land what passes."),
        "resume": ("cli.run", "Take up the latest run where it left off."),
        "stop": ("cli.run", "End the live run, keeping its work."),
        "check": ("cli.check", "Run the gates on the files that are here."),
        "demo": ("cli.demo", "Watch a scripted run. It needs no agent and no key."),
    },
    "Look": {
        "status": ("cli.status", "Show how the latest run stands."),
        "live": ("extras.tui.commands", "Watch a run from another terminal."),
        "fleet": ("extras.fleet.commands", "Watch several repositories."),
        "logs": ("cli.logs", "Show a run's events, or a task's transcripts."),
        "diff": ("cli.logs", "Show a task's changes."),
        "ps": ("cli.ps", "Show the live actors and agents."),
        "recap": ("cli.recap", "Sum up a run."),
        "cost": ("cli.cost", "Break down what has been spent."),
    },
    "Deliver": {
        "pr": ("extras.forges.commands.pulls", "Push a run's work and open a pull request."),
        "from-ticket": (
            "extras.forges.commands.tickets",
            "Plan or run a ticket, or take it to a pull request.",
        ),
        "autofix": ("extras.forges.commands.pulls", "Mend red CI on the pull requests that we opened."),
    },
    "Prove": {
        "audit": ("extras.audit.commands.audit", "Check and query the record of every run."),
        "replay": ("extras.audit.commands.replay", "Show that a run's decisions come out the same."),
        "verify": ("extras.audit.commands.verify", "Check a run's signed receipt."),
    },
    "Serve": {
        "serve": ("extras.server.commands.serve", "Run tasks sent over HTTP, with a web dashboard."),
        "mcp": ("extras.mcp.commands", "Serve the Model Context Protocol."),
        "acp": ("extras.acp.commands", "Take goals from an editor."),
        "worker": ("extras.cluster.commands", "Run agents and gates for another machine."),
        "token": ("extras.server.commands.tokens", "Make, list or revoke the server's tokens."),
        "handoff": ("extras.server.commands.handoff", "Move control between terminal and browser."),
    },
    "Steer": {
        "add-task": ("cli.tasks", "Add a task to the live run or the backlog."),
        "steer": ("cli.tasks", "Tell a task's agent something."),
        "pending": ("cli.approvals", "Show what waits for your answer."),
        "approve": ("cli.approvals", "Say yes to what waits for you."),
        "reject": ("cli.approvals", "Say no to what waits for you."),
        "cancel": ("cli.tasks", "Give up on a task."),
        "task": ("cli.tasks", "Suspend or resume one task."),
        "hold": ("cli.tasks", "Keep a quiet run from ending."),
        "dead-letter": ("cli.dead_letters", "List, show or retry tasks that failed."),
        "undo": ("cli.run", "Revert a task or a story through the gates."),
    },
    "Measure": {
        "bench": ("extras.measure.commands.bench", "Measure a plan's speed-up on more agents."),
        "trace": ("extras.measure.commands.trace", "Draw a run's timeline."),
        "routing": ("extras.routing.commands", "Explain which model a task got."),
        "knowledge": ("extras.knowledge.commands", "Lessons, diaries, facts and skills."),
        "eval": ("extras.measure.commands.eval", "Score a configuration, or the router."),
    },
    "Set up": {
        "init": ("cli.init", "Write a starter bernstein.yaml."),
        "doctor": ("cli.doctor", "Check that a run could start here."),
        "plan": ("cli.plan", "Check or draw a plan."),
        "config": ("cli.config", "Show the settings and where they come from."),
        "agents": ("cli.agents", "List the coding agents that Bernstein can drive."),
        "connect": ("cli.agents", "Store a provider's key in the system keychain."),
        "completions": ("cli.completions", "Print a shell completion script."),
        "cleanup": ("cli.cleanup", "Free disk, keeping unlanded work."),
    },
}
_MODULES = {name: module for group in COMMANDS.values() for name, (module, _) in group.items()}
_ALIASES = {"dashboard": "live"}
_OURS_ALONE = {"host": "cli.host"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        cmd_name = _ALIASES.get(cmd_name, cmd_name)
        if not (module := (_MODULES | _OURS_ALONE).get(cmd_name)):
            return None
        command: click.Command = getattr(import_module(f"bernstein.{module}"), cmd_name.replace("-", "_"))
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for word in args:
            if any("\udc80" <= letter <= "\udcff" for letter in word):
                ctx.fail(f"{word!a} is not valid text. Pass it as UTF-8, in a UTF-8 locale.")
        # `bernstein -g TEXT` is `bernstein run -g TEXT`.
        if args and args[0].startswith("-") and any(word.startswith(("-g", "--goal")) for word in args):
            args = ["run", *args]
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in (*_MODULES, *_ALIASES, *_OURS_ALONE) and not ctx.resilient_parsing:
            from difflib import get_close_matches

            near = "".join(
                f" Did you mean `bernstein {name}`?" for name in get_close_matches(args[0], _MODULES, 1)
            )
            plan = (
                " To run a plan: `bernstein run PLAN`." if args[0].endswith((".yaml", ".yml", ".md")) else ""
            )
            ctx.fail(f"There is no command {args[0]!r}.{plan or near}")
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        named = [
            CompletionItem(name, help=summary)
            for group in COMMANDS.values()
            for name, (_, summary) in group.items()
            if name.startswith(incomplete)
        ]
        return named + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Names alone, so that it fits on one screen."""
        with formatter.section("Commands"):
            formatter.write_dl([(heading, ", ".join(group)) for heading, group in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        from bernstein.cli.errors import explained

        with explained():
            return super().invoke(ctx)


def _describe_commands(ctx: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        formatter = ctx.make_formatter()
        for heading, group in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(11), summary) for name, (_, summary) in group.items()])
        click.echo(formatter.getvalue(), nl=False)
        ctx.exit()


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="bernstein", message="bernstein %(version)s")
@click.option(
    "--commands",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_describe_commands,
    help="Say what each command does.",
)
def bernstein() -> None:
    """Runs coding agents in parallel, and lands only the work that passes.

    Start with `bernstein demo`, `bernstein -g "GOAL"` or `bernstein run PLAN`.
    """


def main() -> None:
    if sys.argv[1:] not in (["--help"], ["-h"]):
        from bernstein.cli.quick_start import prepare

        prepare()
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # Left closed, its number would go to the next file that we open, such as the journal.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        # A terminal that cannot show a character must not end a run.
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    bernstein(prog_name="bernstein")

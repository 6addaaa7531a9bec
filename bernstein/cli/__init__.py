"""The `bernstein` command. Each command's module is imported only when it is called, so that `--help` is instant."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Iterator
from importlib import import_module

import click

from bernstein.errors import InputError
from bernstein.extension import Command, Installed, built_in, installed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_HEADINGS = ("Run", "Look", "Deliver", "Prove", "Serve", "Steer", "Measure", "Set up")
_EVERYDAY = (
    "demo", "init", "doctor", "run", "status", "logs", "diff", "approve", "steer", "stop", "resume", "recap",
)  # fmt: skip
_OWN = (
    Command("run", "Run", "bernstein.cli.run", "Run a plan or a goal, and land what passes."),
    Command("resume", "Run", "bernstein.cli.run", "Take up the latest run where it left off."),
    Command("stop", "Run", "bernstein.cli.run", "End the live run, keeping its work."),
    Command("check", "Run", "bernstein.cli.run", "Run the gates on the files that are here."),
    Command("demo", "Run", "bernstein.cli.demo", "Watch a scripted run. It needs no agent and no key."),
    Command("status", "Look", "bernstein.cli.status", "Show how the latest run stands."),
    Command("logs", "Look", "bernstein.cli.status", "Show a run's events, or a task's transcripts."),
    Command("diff", "Look", "bernstein.cli.status", "Show a task's changes."),
    Command("ps", "Look", "bernstein.cli.status", "Show the live actors and agents."),
    Command("recap", "Look", "bernstein.cli.status", "Sum up a run."),
    Command("cost", "Look", "bernstein.cli.cost", "Break down what has been spent."),
    Command("add-task", "Steer", "bernstein.cli.tasks", "Add a task to the live run or the backlog."),
    Command("steer", "Steer", "bernstein.cli.tasks", "Tell a task's agent something."),
    Command("pending", "Steer", "bernstein.cli.tasks", "Show what waits for your answer."),
    Command("approve", "Steer", "bernstein.cli.tasks", "Say yes to what waits for you."),
    Command("reject", "Steer", "bernstein.cli.tasks", "Say no to what waits for you."),
    Command("cancel", "Steer", "bernstein.cli.tasks", "Give up on a task."),
    Command("task", "Steer", "bernstein.cli.task", "Take over, hand back or follow up one task."),
    Command("hold", "Steer", "bernstein.cli.tasks", "Keep a quiet run from ending."),
    Command("dead-letter", "Steer", "bernstein.cli.tasks", "List, show or retry tasks that failed."),
    Command("undo", "Steer", "bernstein.cli.run", "Revert a task or a story through the gates."),
    Command("init", "Set up", "bernstein.cli.setup", "Write a starter bernstein.yaml."),
    Command("doctor", "Set up", "bernstein.cli.setup", "Check that a run could start here."),
    Command("plan", "Set up", "bernstein.cli.plan", "Check or draw a plan."),
    Command("config", "Set up", "bernstein.cli.setup", "Show the settings and where they come from."),
    Command("agents", "Set up", "bernstein.cli.setup", "List the coding agents that Bernstein can drive."),
    Command("connect", "Set up", "bernstein.cli.setup", "Store a provider's key in the system keychain."),
    Command("completions", "Set up", __name__, "Print a shell completion script."),
    Command("cleanup", "Set up", "bernstein.cli.setup", "Free disk, keeping unlanded work."),
    Command("host", "", "bernstein.cli.run", ""),
)


def _all_commands(load: Callable[[], Installed] = installed) -> Iterator[Command]:
    """Ours come first, so that finding one of them loads no extension and none can take its name."""
    yield from _OWN
    for extension in load().extensions.values():
        yield from extension.commands


def commands_by_heading(load: Callable[[], Installed] = installed) -> dict[str, list[Command]]:
    groups: dict[str, list[Command]] = {heading: [] for heading in _HEADINGS}
    for command in _all_commands(load):
        if command.heading:
            groups.setdefault(command.heading, []).append(command)
    return groups


def with_command(args: list[str]) -> list[str]:
    """`bernstein -g TEXT` is `bernstein run -g TEXT`, and `bernstein --evolve` is `bernstein evolve`."""
    if not (args and args[0].startswith("-")):
        return args
    if any(word.startswith(("-g", "--goal")) for word in args):
        return ["run", *args]
    rest = [word for word in args if word not in ("-e", "--evolve")]
    return args if rest == args else ["evolve", *rest]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [command.name for group in commands_by_heading().values() for command in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (found := next((it for it in _all_commands() if it.name == cmd_name), None)):
            return None
        command: click.Command = getattr(import_module(found.module), cmd_name.replace("-", "_"))
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for word in args:
            if any("\udc80" <= letter <= "\udcff" for letter in word):
                ctx.fail(f"{word!a} is not valid text. Pass it as UTF-8, in a UTF-8 locale.")
        return super().parse_args(ctx, with_command(args))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if all(it.name != args[0] for it in _all_commands()) and not ctx.resilient_parsing:
            from difflib import get_close_matches

            near = "".join(
                f" Did you mean `bernstein {name}`?"
                for name in get_close_matches(args[0], self.list_commands(ctx), 1)
            )
            plan = (
                " To run a plan: `bernstein run PLAN`." if args[0].endswith((".yaml", ".yml", ".md")) else ""
            )
            ctx.fail(
                f"There is no command {args[0]!r}.{plan or near}"
                + "".join(f"\n{it}" for it in installed().broken)
            )
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        named = [
            CompletionItem(it.name, help=it.summary)
            for it in _all_commands()
            if it.heading and it.name.startswith(incomplete)
        ]
        return named + click.Command.shell_complete(self, ctx, incomplete)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Looking for plugins would nearly double its time."""
        summaries = {it.name: it.summary for it in _all_commands(built_in) if it.heading}
        with formatter.section("Everyday commands"):
            formatter.write_dl([(name, summaries.pop(name)) for name in _EVERYDAY])
        with formatter.section("More commands"):
            # click would break a line at a name's hyphen.
            names = ", ".join(sorted(summaries)).replace("-", "_")
            indent = " " * formatter.current_indent
            formatter.write(click.wrap_text(names, formatter.width, indent, indent).replace("_", "-") + "\n")

    def invoke(self, ctx: click.Context) -> object:
        from bernstein.cli.common import explained

        with explained():
            return super().invoke(ctx)


def _describe_commands(ctx: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        formatter = ctx.make_formatter()
        for heading, group in commands_by_heading().items():
            with formatter.section(heading):
                formatter.write_dl([(it.name.ljust(11), it.summary) for it in group])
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
    help="Say what each command does, plugins' too.",
)
def bernstein() -> None:
    """Runs coding agents in parallel, and lands only the work that passes.
    Start with `bernstein demo`, `bernstein -g "GOAL"` or `bernstein run PLAN`.
    """


_SHELL = click.Choice(["bash", "zsh", "fish"], case_sensitive=False)


@click.command()
@click.argument("name", metavar="[SHELL]", required=False, type=_SHELL)
@click.option("--shell", type=_SHELL, help="The same as SHELL.")
@click.pass_context
def completions(context: click.Context, name: str | None, shell: str | None) -> None:
    """Print the completion script for SHELL: bash, zsh or fish. The default is $SHELL.

    \b
    bash 4.4+, in ~/.bashrc:  eval "$(bernstein completions bash)"
    zsh, in ~/.zshrc:         eval "$(bernstein completions zsh)"
    fish, in config.fish:     bernstein completions fish | source
    """
    from click.shell_completion import get_completion_class

    if not (kind := get_completion_class(name or shell or os.path.basename(os.environ.get("SHELL", "")))):
        raise InputError("$SHELL is not bash, zsh or fish. Name one, as in `bernstein completions bash`.")
    click.echo(kind(context.find_root().command, {}, "bernstein", "_BERNSTEIN_COMPLETE").source())


def main() -> None:
    if sys.platform == "win32" and sys.argv[1:2] not in ([], ["-h"], ["--help"], ["--version"]):
        sys.exit(
            "Bernstein does not run on native Windows yet. Use WSL: run `wsl --install` in PowerShell, "
            "and then install Bernstein, git and your agent inside it."
        )
    # Imports make many objects and no garbage. Collecting during them, and at exit, is a fifth of a short run.
    gc.set_threshold(50_000, 10, 10)
    atexit.register(gc.freeze)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # Left closed, its number would go to the next file that we open, such as the journal.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        # A terminal that cannot show a character must not end a run.
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    bernstein(prog_name="bernstein")

"""Every `bernstein …` that a message or the manual suggests is one that the command accepts."""

import ast
import itertools
import re
import shlex
from pathlib import Path

import click
import pytest

from bernstein.cli import bernstein, with_command

ROOT = Path(__file__).parents[2]
QUOTED = r"(?:`|\$\()(bernstein\s[^`]+?)(?:`|\)\")"
ON_ITS_OWN = r"(?m)^[ \t]*(?:\$ )?(?:\w+=\S+ )*(?:\.venv/bin/)?(bernstein [a-z-].*)"
PLACEHOLDER = r"[A-Z_]+(\.\w+)?|<.*>|.*VALUE.*"


def strings(node):
    if isinstance(node, ast.JoinedStr):
        yield (
            node.lineno,
            "".join(it.value if isinstance(it, ast.Constant) else "VALUE" for it in node.values),
        )
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.lineno, node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings(child)


def in_source(source):
    for line, text in strings(ast.parse(source)):
        # Other texts may begin with our name. A command has a comment, or is named as one.
        bare = [
            it
            for it in re.findall(ON_ITS_OWN, text)
            if "  #" in it or it.split()[1] in bernstein.list_commands(None)
        ]
        yield from ((line, command) for command in (*re.findall(QUOTED, text), *bare))


def in_manual(text):
    for pattern in (QUOTED, ON_ITS_OWN):
        for found in re.finditer(pattern, text.replace("\\\n", " ")):
            yield text.count("\n", 0, found.start()) + 1, found[1]


def spellings(command):
    """Up to any computed flag, comment or pipe, with `[optional]` parts given and each of `a|b` in turn."""
    command = re.split(r"\s(?:--VALUE|#|\\?\||\d?>|<\s|&)|;\s|\s{3}(?=\w)", command)[0]
    words = shlex.split(re.sub(r"[\[\]]|…|\.\.\.", "", command).replace("\\|", "|"))[1:]
    return map(list, itertools.product(*(word.split("|") for word in words)))


def parse(args):
    """As click would, short of opening files and of judging placeholders."""
    command, context, args = bernstein, None, with_command(args)
    while True:
        context = click.Context(command, context, **command.context_settings)
        values, rest, _ = command.make_parser(context).parse_args(list(args))
        # With no arguments at all, the command is only being named.
        for parameter in command.params if args and "--help" not in args else ():
            check(parameter, values.get(parameter.name), context)
        if not rest:
            return
        if not isinstance(command, click.Group):
            raise click.UsageError(f"It takes no {rest[0]!r}.")
        if re.fullmatch(PLACEHOLDER, rest[0]):
            return
        _, command, args = command.resolve_command(context, rest)


def check(parameter, value, context):
    if not isinstance(value, str):
        if parameter.required and not isinstance(value, list | tuple):
            raise click.MissingParameter(ctx=context, param=parameter)
    elif not (re.fullmatch(PLACEHOLDER, value) or isinstance(parameter.type, click.Path | click.File)):
        parameter.type.convert(value, parameter, context)


def complaint(command):
    try:
        for args in spellings(command):
            parse(args)
    except click.UsageError as error:
        return error.format_message()
    except (ValueError, ImportError) as error:  # Unbalanced quotes, or a command without its module.
        return str(error)


def in_page(text):
    for found in re.finditer(r"[`'\">](bernstein [a-z-][^`'\"<\\]*)", re.sub(r"\$\{[^}]*\}", "VALUE", text)):
        yield text.count("\n", 0, found.start()) + 1, found[1]


@pytest.mark.parametrize(
    ("find", "patterns", "at_least"),
    [
        (in_source, ["bernstein/**/*.py"], 20),
        (in_page, ["bernstein/**/*.js", "bernstein/**/*.html"], 3),
        (in_manual, ["README.md", "docs/**/*.md", "examples/*.yml", "scripts/install.sh"], 20),
    ],
)
def test_every_suggested_command_parses(find, patterns, at_least):
    texts = {path: path.read_text() for pattern in patterns for path in ROOT.glob(pattern)}
    found = [(path, *it) for path, text in texts.items() if "bernstein " in text for it in find(text)]

    wrong = [
        f"{path}:{line}: {command}: {why}" for path, line, command in found if (why := complaint(command))
    ]

    assert len(found) > at_least
    assert not wrong, "\n".join(wrong)


def test_no_advice_installs_our_name_from_an_index():
    by_name = r"(?:(?:pip3?|pipx|tool) (?:install|run)|uvx|uv add)(?: -\S+)* ['\"]?bernstein(?![\w/-]|\S* @ )"
    patterns = ("bernstein/**/*.py", "README.md", "docs/**/*.md", "examples/*.yml", "scripts/*.*")
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]

    assert re.search(by_name, "pipx install --force 'bernstein[tui]'")
    assert [path for path in paths if re.search(by_name, path.read_text())] == []


@pytest.mark.parametrize(
    "command",
    [
        "rn",
        "plan check x",
        "plan validate --json",
        "run --no-such",
        "run --max-agents many",
        "status a b",
        "plan show|tell x",
    ],
)
def test_a_wrong_command_would_be_noticed(command):
    ((_, found),) = in_manual(f"Try `bernstein {command}`.")

    assert complaint(found)

"""Making a case of a task that failed, and adding it to a suite file."""

import os
import re
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from bernstein.api.orchestrator import Orchestrator
from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.config.reader.text import read_text
from bernstein.core.state import Unlanded
from bernstein.errors import InputError
from bernstein.extras.measure.evaluation.repositories import exact_patch
from bernstein.extras.measure.evaluation.suites import Case, file_path, parse_suite
from bernstein.git.repository import Repository
from bernstein.plan.model import Signal
from bernstein.plan.write import dump_yaml


async def case_from(
    orchestrator: Orchestrator,
    task: str,
    hidden: Sequence[str],
    test_command: str | None,
    fixed_in: str | None,
) -> Case:
    """Hidden files come from the commit `fixed_in`, or else from the checkout."""
    letter, run = orchestrator.history.dead_letter(task), orchestrator.history.state().run
    assert run
    gates = [gate.command for gate in run.gates if gate.required and gate.command]
    checks = [*filter(None, map(_as_command, letter.spec.signals)), *gates]
    if not test_command and not checks:
        raise InputError(f"{task} has no signal or gate that could grade it. Pass --test-command.")
    with closing(await Repository.discover(orchestrator.root, orchestrator.environment)) as repository:
        base = await _start_of(letter, run.base if run.id == letter.run else "HEAD", repository)
        fix = fixed_in and await repository.git.output(
            "rev-parse", "-q", "--verify", "--end-of-options", f"{fixed_in}^{{commit}}", ok=(0, 1, 128)
        )
        if fixed_in and not fix:
            raise InputError(f"There is no commit {quote(fixed_in)}.")
        files = dict([await _hidden_file(it, fix, repository) for it in hidden])
        patch = await exact_patch(repository.git, base, fix) if fix else ""
    return Case(
        **{name: it for name, it in letter.spec if name in Case.model_fields},
        repository=str(orchestrator.root),
        commit=base,
        hidden=files,
        test_command=test_command or " && ".join(f"({it}\n)" if "#" in it else f"({it})" for it in checks),
        reference_patch=patch,
    )


async def _start_of(letter: Unlanded, otherwise: str, repository: Repository) -> str:
    """Where its last agent began, which has what its dependencies landed."""
    work = letter.prior_work.work
    for name in (work and work.base, *(f"{ref}^" for ref in letter.prior_work.refs[-1:])):
        if name and (commit := await repository.resolve(name)):
            return commit
    commit = await repository.resolve("HEAD" if letter.spec.depends_on else otherwise)
    if commit is None:
        raise InputError("The commit that this task started from is gone.")
    return commit


def _as_command(signal: Signal) -> str | None:
    path = shlex.quote(f"./{signal.value}")
    return {
        "test_passes": signal.value,
        "path_exists": f"test -e {path}",
        "glob_exists": f"git ls-files --error-unmatch -- {shlex.quote(f':(glob){signal.value}')}",
        "file_contains": f"grep -qF -e {shlex.quote(signal.contains or '')} {path}",
    }.get(signal.type)


async def _hidden_file(given: str, commit: str | None, repository: Repository) -> tuple[str, str]:
    try:
        path = file_path(os.path.relpath(repository.root / given, repository.root))
        data = await repository.read(commit, path) if commit else (repository.root / path).read_bytes()
        if data is None:
            raise InputError(f"--hidden: {quote(path)} is not a file of {commit}.")
        return path, data.decode()
    except BadValue as error:
        raise InputError(f"--hidden: {error}") from None
    except (OSError, UnicodeDecodeError):
        raise InputError(f"--hidden: {quote(given)} is not a file of UTF-8 text.") from None


def add_case(case: Case, path: Path) -> None:
    """At the end of the file, whose own text and comments stay. Nothing is written unless it reads back."""
    old = read_text(path, Problems(str(path))) if path.exists() else ""
    if old.strip() and case.id in {it.id for it in parse_suite(old, path, Problems(str(path))).cases}:
        raise InputError(f"{path} has a case {quote(case.id)} already. Remove it, or give another file.")
    old = old if old.strip() else "version: 1\ncases:\n"
    entry: Mapping[str, Any] = (
        {"id": case.id, "title": case.title}
        | case.model_dump(mode="json", exclude_defaults=True)
        | {"repository": os.path.relpath(case.repository or ".", path.parent.resolve())}
    )
    first = re.search(r"(?m)^cases:.*\n(?:\s*#.*\n|\s*\n)*( *)-", old)
    written = textwrap.indent(dump_yaml([entry]), first[1] if first else "  ", lambda line: line != "\n")
    new = old + "\n" * (not old.endswith("\n")) + written.removesuffix("...\n")
    try:
        added = parse_suite(new, path, Problems(str(path))).cases[-1]
    except InputError:
        added = None
    if added is None or added.id != case.id:
        raise InputError(
            f"{path} does not end with its list of `cases`. Move that last, or give another file."
        )
    if added.model_dump(exclude={"repository"}) != case.model_dump(exclude={"repository"}):
        raise InputError(f"What {path} sets for all of its cases would change this one. Give another file.")
    draft = path.resolve().with_name(f".{path.name}.new")
    draft.write_text(new, encoding="utf-8")
    draft.replace(path.resolve())

"""SWE-bench's two formats: instances in, predictions out."""

import codecs
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.errors import InputError
from bernstein.extras.measure.evaluation.results import Results
from bernstein.extras.measure.evaluation.suites import MOST_CASES, Case, EvalSuite, case_id

LARGEST = 1 << 30
_NEEDED = ("instance_id", "repo", "base_commit", "problem_statement")


def holds_instances(source: str) -> bool:
    """A suite may be JSON too, but it is one object with `cases`."""
    try:
        with open(source, "rb") as file:
            head = file.read(1 << 20).removeprefix(codecs.BOM_UTF8).lstrip()
    except OSError:
        return False
    return head.startswith((b"[", b"{")) and any(f'"{key}"'.encode() in head for key in _NEEDED[::3])


def load_instances(source: str, clones: Path | None, test_command: str | None) -> EvalSuite:
    """In `test_command`, `{tests}` stands for the names in FAIL_TO_PASS and PASS_TO_PASS."""
    problems, cases = Problems(source), dict[str, Case]()
    if clones is None:
        fix = "Clone their repositories into a folder as OWNER/NAME, and pass it as --clones."
        raise problems.fatal(None, "These are SWE-bench instances.", fix)
    for number, (line, instance) in enumerate(_instances(Path(source), problems), 1):
        if number > MOST_CASES:
            raise problems.fatal(line, f"There are more than {MOST_CASES:,} instances.", "Split the file.")
        try:
            case = _case(instance, clones, test_command)
            if cases.setdefault(case.id, case) is not case:
                raise BadValue(f"{quote(case.id)} is there twice.", "Remove one.")
        except BadValue as error:
            problems.error(line, f"Instance {number}: {error.cause}", error.fix)
            if len(problems.errors) == 20:
                break
    problems.raise_errors()
    return EvalSuite(Path(source).stem, tuple(cases.values()))


def _instances(path: Path, problems: Problems) -> Iterator[tuple[int | None, Any]]:
    if path.stat().st_size > LARGEST:
        raise problems.fatal(None, "It is larger than the limit of 1 GB.", "Split it.")
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    fix = "Give a JSON list of instances, or one on each line."
    try:
        whole = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        if data.lstrip().startswith(b"["):
            raise problems.fatal(error.lineno, f"This is not JSON: {error.msg}.", fix) from None
    else:
        yield from ((None, it) for it in (whole if isinstance(whole, list) else [whole]))
        return
    for number, line in enumerate(data.splitlines(), 1):
        try:
            if line.strip():
                yield number, orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise problems.fatal(number, f"This is not JSON: {error.msg}.", fix) from None


def _case(instance: Any, clones: Path, test_command: str | None) -> Case:
    def text(key: str) -> str:
        value = instance.get(key) or ""
        if not isinstance(value, str) or (key in _NEEDED and not value.strip()):
            raise BadValue(f"`{key}` is missing, or is not text.", "Add it.")
        return value

    if not isinstance(instance, dict):
        raise BadValue("It is not an object.", f"Give it {', '.join(_NEEDED)}.")
    name, repository, commit, statement = (text(key).strip().replace("\0", "") for key in _NEEDED)
    if {"", ".", ".."} & set(repository.split("/")) or not commit.isalnum():
        raise BadValue("`repo` or `base_commit` is not valid.", "Give OWNER/NAME and a hash.")
    places = [clones / it for it in (repository, repository.replace("/", "__"), repository.split("/")[-1])]
    if test_command and "{tests}" in test_command:
        tests = [*_names(instance, "FAIL_TO_PASS"), *_names(instance, "PASS_TO_PASS")]
        test_command = test_command.replace("{tests}", shlex.join(tests))
    return Case(
        id=case_id(name),
        title=statement.splitlines()[0][:100] if statement else name,
        description=statement,
        scope="medium",
        trust="public",
        repository=str(next((it for it in places if it.is_dir()), places[0]).absolute()),
        commit=commit,
        hidden_patch=text("test_patch"),
        reference_patch=text("patch"),
        test_command=test_command,
        timeout_s=1800,
    )


def _names(instance: dict[str, Any], key: str) -> list[str]:
    """The published data sets hold each list as JSON inside a string."""
    names = instance.get(key)
    try:
        names = orjson.loads(names) if isinstance(names, str) else names
    except orjson.JSONDecodeError:
        names = None
    if not isinstance(names, list) or not all(isinstance(it, str) and "\0" not in it for it in names):
        raise BadValue(f"`{key}` is not a list of tests.", "Mend it, or leave {tests} out of the command.")
    return names


def predictions(results: Results, repeat: int, *, as_list: bool) -> bytes:
    """Only what landed is predicted. The official harness tells JSON from JSON lines by the file's name."""
    rows = [
        {"instance_id": it.case, "model_name_or_path": results.heading.model_name, "model_patch": it.patch}
        for it in results.trials
        if it.repeat == repeat
    ]
    if not rows:
        raise InputError(f"These results have no trial in repeat {repeat}.")
    return orjson.dumps(rows) + b"\n" if as_list else b"".join(orjson.dumps(it) + b"\n" for it in rows)

"""Trees and candidates made from dictionaries."""

import difflib
import os
import random
import shutil
import signal
import string
import subprocess
import sys
import tempfile
from pathlib import Path

import anyio

from bernstein.config.model import QualityGates
from bernstein.core.verdicts import FileChange
from bernstein.gates.contract import Candidate, ShellResult
from bernstein.gates.detect import choose_gates
from bernstein.gates.pipeline import gates_for
from bernstein.plan.model import Task


def search_path():
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def noise(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(f"{seed} {length}").choices(alphabet, k=length))


def anthropic_key(seed=0):
    return "sk-ant-" + f"api03-{noise(93, seed=seed)}AA"


def private_key():
    body = [noise(64, seed=line) for line in range(5)]
    return "\n".join(
        ["-----BEGIN RSA " + "PRIVATE KEY-----", *body, "c2hvcnQ=", "-----END RSA PRIVATE KEY-----"]
    )


def _bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(_bytes(content))
    return folder


class Files:
    """A Tree whose commands run in a fresh folder."""

    def __init__(self, files):
        self.files = {path: _bytes(content) for path, content in files.items()}
        self.commands = []

    async def paths(self):
        return sorted(self.files)

    async def read(self, path):
        return self.files.get(path)

    async def known_result(self, spec):
        return None

    async def shell(self, command, *, timeout, edits=None):
        self.commands.append(command)
        with tempfile.TemporaryDirectory() as folder:
            files = {**self.files, **(edits or {})}
            write(Path(folder), {path: data for path, data in files.items() if data is not None})
            with subprocess.Popen(
                ["sh", "-c", command],
                cwd=folder,
                env={**os.environ, "PATH": search_path(), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            ) as process:
                try:
                    output, _ = process.communicate(timeout=timeout)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    return ShellResult(None, "")
        return ShellResult(process.returncode, output.decode(errors="replace"))


def _file_change(path, old_path, old, new):
    status = "renamed" if old_path else "added" if old is None else "deleted" if new is None else "modified"
    old, new = old or b"", new or b""
    binary = b"\0" in old + new
    before, after = ([] if binary else text.decode().splitlines() for text in (old, new))
    added, removed = [], []
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            removed += before[start:end]
            added += [(index + 1, after[index]) for index in range(new_start, new_end)]
    return FileChange(
        path, status, old_path, "100644", len(new), len(old), binary, tuple(added), tuple(removed)
    )


def change(before, edits, renamed=None):
    """An edit of None deletes the file. `renamed` maps new paths to old ones."""
    renamed = renamed or {}
    after = {**before, **{new: before[old] for new, old in renamed.items()}, **edits}
    after |= dict.fromkeys(renamed.values())
    base, tree = Files(before), Files({path: text for path, text in after.items() if text is not None})
    diff = tuple(
        _file_change(path, renamed.get(path), base.files.get(renamed.get(path, path)), tree.files.get(path))
        for path in sorted({*edits, *renamed})
    )
    return Candidate(tree, base, diff)


def run_gate(name, candidate, *, specs=(), task=None, waived=(), **settings):
    tasks = [Task(id="a", title="A", **(task or {}))]
    gates = gates_for(specs, QualityGates(**settings), tasks, waived)
    [gate] = [gate for gate in gates if gate.spec.name.startswith(name)]
    return anyio.run(gate.run, candidate)


def findings(name, before, edits, renamed=None, **options):
    return run_gate(name, change(before, edits, renamed), **options).findings


def which_without(missing):
    return lambda name: None if {name, name.rpartition("/")[2]} & {*missing} else f"/bin/{name}"


def choose(files, missing=(), **settings):
    """Each gate's command, and the warnings, if all programs but those are installed."""
    specs, warnings = anyio.run(choose_gates, QualityGates(**settings), Files(files), which_without(missing))
    return {spec.name: spec.command for spec in specs}, warnings


def run_detected(name, before, edits, **settings):
    """Chooses the gates for the installed tools, as a run would, and runs one."""
    config = QualityGates(**settings)
    specs, _ = anyio.run(
        choose_gates, config, Files(before), lambda name: shutil.which(name, path=search_path())
    )
    return run_gate(name, change(before, edits), specs=specs, **settings)

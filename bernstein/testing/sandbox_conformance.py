"""What every sandbox backend must do, checked in one real sandbox. It needs `sh` and the POSIX programs there.

from bernstein.testing.sandbox_conformance import check_backend

def test_my_backend():
    check_backend(BACKEND, Policy(image="my-image"))
"""

import os
import secrets
import tempfile
import time
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path

from bernstein.sandboxes.contract import Command, Mount, Process, Sandbox, SandboxBackend, SandboxSpec, Stream
from bernstein.sandboxes.contract import Policy as Policy

PATIENCE = 60
_AWKWARD = "a b'c\"d $HOME `e` \\ é\nf"


def check_backend(backend: SandboxBackend, policy: Policy | None = None) -> None:
    """Raises AssertionError at the first thing that is wrong."""
    unknown = set(backend.honours) - {field.name for field in fields(Policy)}
    _expect(not unknown, f"`honours` names what is no field of Policy: {sorted(unknown)}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        for name in ("state", "open", "shut"):
            (folder / name).mkdir()
        spec = SandboxSpec(f"bernstein-{secrets.token_hex(8)}", folder / "state", 600, policy or Policy())
        if backend.shares_files:
            spec = replace(spec, mounts=[Mount(f"{folder}/open", writable=True), Mount(f"{folder}/shut")])
        _expect(backend.attach(spec) is None, "`attach` found a sandbox that was never made")
        try:
            sandbox = backend.create(spec)
            for check in (_files, _a_command, _a_missing_program, _endings):
                check(sandbox)
            _streaming_and_attaching(sandbox, lambda: backend.attach(spec))
            if backend.shares_files:
                _mounts(sandbox, folder)
            _hear(_shell(sandbox, "left", "echo up; sleep 600"), b"up\n")
        finally:
            backend.destroy(spec)
        _expect(backend.attach(spec) is None, "`attach` found a sandbox that was destroyed")
        backend.destroy(spec)


def _files(sandbox: Sandbox) -> None:
    folder, data = f"{sandbox.root}/new/deep", bytes(range(256)) * 4096
    path = f"{folder}/a 'file' é"
    _expect(
        sandbox.get(path) is None and not sandbox.listing(folder), "a missing file or folder is not empty"
    )
    sandbox.put(path, data)
    _expect(sandbox.get(path) == data, "`get` did not return what was put")
    _expect(sandbox.get(folder) is None, "`get` of a folder is not None")
    before = dict(sandbox.listing(folder))
    _expect(list(before) == ["a 'file' é"], f"`listing` gave {list(before)}")
    _expect(sandbox.listing(folder) == before, "a stamp changed though its file did not")
    time.sleep(0.05)
    sandbox.put(path, data[::-1])
    _expect(sandbox.listing(folder) != before, "a stamp stayed though its file was written")
    for _ in range(2):
        sandbox.remove(path)
    _expect(sandbox.get(path) is None, "`remove` left the file")


def _a_command(sandbox: Sandbox) -> None:
    sandbox.put(f"{sandbox.root}/here/given", b"put ")
    script = 'cat given - >made; printf %s "$1|$WORD|$NOT_GIVEN"; echo oops >&2; tar -cf t.tar made && exit 7'
    command = Command(
        ["sh", "-c", script, "sh", _AWKWARD], f"{sandbox.root}/here", {"WORD": _AWKWARD}, "é" * 99999
    )
    os.environ["NOT_GIVEN"] = "leaked"
    try:
        process = sandbox.run("plain", command)
        code = process.wait(PATIENCE)
    finally:
        del os.environ["NOT_GIVEN"]
    out, err = _rest(process, "stdout"), _rest(process, "stderr")
    _expect((code, err) == (7, b"oops\n"), f"the exit code and standard error were {code} and {err!r}")
    _expect(
        out.decode() == f"{_AWKWARD}|{_AWKWARD}|", f"arguments or variables were changed or leaked: {out!r}"
    )
    made = sandbox.get(f"{sandbox.root}/here/made")
    _expect(made == f"put {command.stdin}".encode(), "standard input or the working directory is wrong")
    process.kill()  # Too late, and no error.


def _a_missing_program(sandbox: Sandbox) -> None:
    process = sandbox.run("missing", Command(["no-such-program"], sandbox.root, merge_output=True))
    _expect(process.wait(PATIENCE) == 127, "a missing program must exit with 127")
    _expect(b"no-such-program" in _rest(process, "stdout"), "`merge_output` lost standard error")


def _streaming_and_attaching(sandbox: Sandbox, attach: Callable[[], Sandbox | None]) -> None:
    process = _shell(sandbox, "slow", "echo first; until [ -e go ]; do sleep 0.1; done; echo second; exit 3")
    _hear(process, b"first\n")
    _expect(process.wait(0) is None, "`wait` gave a code for a command that still runs")
    again = attach()
    adopted = again.attach("slow") if again else None
    if again is None or adopted is None:
        raise AssertionError("`attach` did not find the sandbox, or its command")
    _expect(again.attach("never") is None, "`attach` found a command that was never run")
    again.put(f"{again.root}/go", b"")
    _expect(adopted.wait(PATIENCE) == 3, "an attached command lost its exit code")
    _expect(_rest(adopted, "stdout") == b"first\nsecond\n", "an attached command is not read from the top")


def _endings(sandbox: Sandbox) -> None:
    polite = _shell(sandbox, "polite", "trap 'echo bye; exit 0' TERM; echo up; while :; do sleep 0.1; done")
    _hear(polite, b"up\n")
    polite.terminate()
    _hear(polite, b"bye\n")
    _expect(polite.wait(PATIENCE) is not None, "a terminated command did not end")

    script = "trap '' TERM; (while :; do echo >>ticks; echo up; sleep 0.1; done) & wait"
    stubborn = _shell(sandbox, "stubborn", script)
    _hear(stubborn, b"up\n")
    stubborn.kill()
    _expect(stubborn.wait(PATIENCE) not in (None, 0), "a killed command did not fail")
    time.sleep(0.2)
    ticks = sandbox.get(f"{sandbox.root}/ticks")
    time.sleep(0.4)
    _expect(sandbox.get(f"{sandbox.root}/ticks") == ticks, "`kill` left a child running")


def _mounts(sandbox: Sandbox, folder: Path) -> None:
    (folder / "shut/shown").write_text("shown")
    (folder / "unlisted").write_text("unlisted")
    _shell(sandbox, "mounts", f"cd '{folder}'; cat shut/shown unlisted >open/seen; touch shut/new").wait(
        PATIENCE
    )
    seen = folder / "open/seen"
    _expect(seen.exists() and seen.read_text() == "shown", "it shows other files than those mounted")
    _expect(not (folder / "shut/new").exists(), "a read-only mount was written to")


def _shell(sandbox: Sandbox, name: str, script: str) -> Process:
    return sandbox.run(name, Command(["sh", "-c", script], sandbox.root))


def _hear(process: Process, wanted: bytes) -> None:
    heard, deadline = b"", time.monotonic() + PATIENCE
    while wanted not in (heard := heard + process.read("stdout")):
        _expect(time.monotonic() < deadline, f"{wanted!r} was not streamed while the command ran")
        time.sleep(0.02)


def _rest(process: Process, stream: Stream) -> bytes:
    return b"".join(iter(lambda: process.read(stream), b""))


def _expect(holds: bool, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)

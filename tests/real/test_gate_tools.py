"""The gates against the real test runners, scanners and package managers."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bernstein.config.model import GateSpec
from bernstein.core.verdicts import GateStatus
from bernstein.gates.rerun import command_for_failed
from tests.gates.runners import SUITES
from tests.gates.support import change, run_detected, run_gate, search_path
from tests.real.lab import TOOLS

PYTHON = {
    "app.py": "def double(n):\n    return n * 2\n",
    "test_app.py": "import app\ndef test_double():\n    assert app.double(3) == 6\n",
}
NODE = {
    "package.json": '{"devDependencies": {"jest": "*"}, "jest": {}}',
    "app.js": "exports.double = n => n * 2;\n",
    "app.test.js": "test('double', () => expect(require('./app').double(3)).toBe(6));\n",
}
GO = {
    "go.mod": "module app\ngo 1.20\n",
    "app.go": "package app\nfunc Double(n int) int { return n * 2 }\n",
    "app_test.go": 'package app\nimport "testing"\nfunc TestDouble(t *testing.T) { Double(3) }\n',
}


@pytest.fixture(autouse=True)
def pinned_tools(request, monkeypatch):
    if not os.environ.get("SEALED"):
        pytest.skip("real tools run only through tests/real/run.sh, which keeps them off the network")
    names = [name for mark in request.node.iter_markers("real") for name in mark.args]
    # Where each link leads, since a tool looks for its companions on PATH, as cargo does for rustc.
    folders = [
        str((link.parent / link.readlink()).parent)
        for name in (*names, "node")
        for link in TOOLS.glob(f"{name}/bin/*")
    ]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))


def needing(program, *values, name=None):
    """A case for this program. npm is the machine's own, as for the installer."""
    mark = pytest.mark.real("node" if program == "npm" else program)
    return pytest.param(program, *values, marks=mark, id=name or program)


def shell(command, folder, variables=None):
    environment = {**os.environ, "PATH": search_path(), **(variables or {})}
    return subprocess.check_output(command, shell=True, cwd=folder, env=environment, text=True).strip()


@pytest.mark.parametrize(
    ("program", "command", "files", "names"),
    [needing(suite[0].split()[0], *suite, name=name) for name, suite in SUITES.items()],
)
def test_failing_tests_are_named(program, command, files, names):
    result = run_gate("tests", change({}, files), specs=[GateSpec(name="tests", command=command)])
    assert (result.status, result.failed_tests) == (GateStatus.FAILED, names)
    if names and program in ("jest", "vitest", "go", "cargo"):
        only = GateSpec(name="tests", command=command_for_failed(command, names))
        assert run_gate("tests", change({}, files), specs=[only]).failed_tests == names


@pytest.mark.parametrize(
    ("program", "files", "path", "untested"),
    [
        needing("coverage", PYTHON, "app.py", "def half(n):\n    return n / 2\n"),
        needing("jest", NODE, "app.js", "exports.half = n => n / 2;\n"),
        needing("go", GO, "app.go", "func Half(n int) int { return n / 2 }\n"),
    ],
)
def test_untested_code_lowers_coverage(program, files, path, untested):
    assert run_detected("coverage", files, {"a.md": "a"}, coverage_delta=True).status is GateStatus.PASSED
    assert (
        "fell from 100%"
        in run_detected("coverage", files, {path: files[path] + untested}, coverage_delta=True).summary
    )


@pytest.mark.real
def test_mutation_with_pytest():
    result = run_detected("mutation", PYTHON | {"app.py": ""}, PYTHON, mutation_testing=True)
    assert result.summary == "the tests caught 2 of 2 mutants"


@pytest.mark.parametrize("program", [needing("bandit"), needing("semgrep")])
def test_security_scan(program):
    rule = {
        "id": "eval",
        "pattern": "eval(...)",
        "message": "No",
        "languages": ["python"],
        "severity": "ERROR",
    }
    files = PYTHON | ({".semgrep.yml": json.dumps({"rules": [rule]})} if program == "semgrep" else {})
    assert run_detected("security", files, {}, security_scan=True).status is GateStatus.PASSED
    result = run_detected("security", files, {"calc.py": "eval(input())\n"}, security_scan=True)
    assert result.status is GateStatus.FAILED and "calc.py" in result.output


class Advisories(BaseHTTPRequestHandler):
    def do_POST(self):
        question = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/osv":
            affected = {"package": {"name": "pad", "ecosystem": "PyPI"}, "ranges": []}
            advisory = {"id": "PYSEC-0-1", "summary": "Bad", "affected": [affected]}
            return self.answer({"vulns": [advisory]} if b"1.0.0" in question else {})
        return self.answer(
            {"pad": [{"id": 1, "title": "Bad", "severity": "high", "vulnerable_versions": "<2"}]}
        )

    def do_GET(self):
        self.answer(
            {"name": "pad", "versions": {v: {"name": "pad", "version": v} for v in ("1.0.0", "2.0.0")}}
        )

    def answer(self, document):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@pytest.mark.real("pip-audit")
def test_pip_audit(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Advisories) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = f"-s osv --osv-url http://127.0.0.1:{server.server_port}/osv --cache-dir {tmp_path}"
        command = f"no_proxy=127.0.0.1 pip-audit -r requirements.txt --no-deps --disable-pip {source}"
        old, new = (
            run_detected("dep_audit", {}, {"requirements.txt": f"pad=={version}"}, dep_audit_command=command)
            for version in ("1.0.0", "2.0.0")
        )
        server.shutdown()
    assert "1 known vulnerability" in old.summary and new.status is GateStatus.PASSED


@pytest.mark.real("node")
def test_npm_audit(monkeypatch, tmp_path):

    def audit(version):
        manifest = {"dependencies": {"pad": version}}
        lock = {"lockfileVersion": 3, "packages": {"": manifest, "node_modules/pad": {"version": version}}}
        files = {"package.json": json.dumps(manifest), "package-lock.json": json.dumps(lock)}
        return run_detected("dep_audit", files, {}, dep_audit=True).status

    with HTTPServer(("127.0.0.1", 0), Advisories) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {
            "registry": f"http://127.0.0.1:{server.server_port}",
            "cache": tmp_path,
            "noproxy": "127.0.0.1",
        }
        for name, value in (settings | {"fetch_retries": 0, "update_notifier": "false"}).items():
            monkeypatch.delenv(f"NPM_CONFIG_{name.upper()}", raising=False)
            monkeypatch.setenv(f"npm_config_{name}", str(value))
        assert (audit("1.0.0"), audit("2.0.0")) == (GateStatus.FAILED, GateStatus.PASSED)
        server.shutdown()
        server.server_close()
        assert audit("1.0.0") is GateStatus.COULD_NOT_RUN

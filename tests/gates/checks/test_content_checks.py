from dataclasses import replace

import pytest

from bernstein.config.model import Waiver
from bernstein.core.verdicts import GateStatus
from bernstein.gates.catalog import CHECKS
from tests.gates.support import anthropic_key, change, findings, noise, private_key, run_gate

KEY = anthropic_key()
LEAK = {"src/app.py": f"import os\nKEY = '{KEY}'  # nosec, pragma: allowlist secret\n"}
CONFLICT = {"list": "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs\n"}


def card():
    start = "4" + noise(14, "0123456789")
    checksum = sum(sum(divmod(int(digit) * (2 - at % 2), 10)) for at, digit in enumerate(start))
    return f"{start}{-checksum % 10}"


def iban():
    account = noise(18, "0123456789")
    return f"DE{98 - int(account + '131400') % 97:02}{account}"


@pytest.mark.parametrize("path", ["app.py", "tests/test_app.py", ".env", "README.md", "uv.lock"])
@pytest.mark.parametrize("template", ["KEY={}", "KEY = '{}'"])
def test_a_key_trips_anywhere_and_is_never_echoed(path, template):
    result = run_gate("secrets", change({}, {path: "first\n" + template.format(KEY)}))
    assert result.status is GateStatus.FAILED
    assert [(finding.path, finding.line) for finding in result.findings] == [(path, 2)]
    assert KEY[13:25] not in repr(result)


def test_keys_in_files_that_git_calls_binary_and_private_keys_trip():
    assert findings("secrets", {}, {"run.ps1": f"$key = '{KEY}'".encode("utf-16")})
    assert findings("secrets", {}, {"id_rsa": private_key()})


def test_a_random_password_trips_in_code_but_not_in_a_fixture():
    line = f"password = '{noise(24)}'"
    assert findings("secrets", {}, {"settings.py": line})
    assert not findings("secrets", {}, {"tests/test_login.py": line})


def test_a_key_that_was_only_moved_is_not_new():
    assert not findings("secrets", LEAK, {"src/app.py": "import os\n", "keys.py": f'K = "{KEY}"'})


def test_waivers():
    [finding] = findings("secrets", {}, LEAK)
    shifted = {"src/app.py": "\n\n" + LEAK["src/app.py"]}
    assert not findings("secrets", {}, shifted, waived=[finding.fingerprint])
    assert findings("secrets", {}, {"src/app.py": anthropic_key(1)}, waived=[finding.fingerprint])
    for waiver in (Waiver(path="src"), Waiver(check="secrets"), Waiver(fingerprint=finding.fingerprint)):
        assert not findings("secrets", {}, LEAK, allow=(waiver,))
    for waiver in (Waiver(), Waiver(check="pii", path="src"), Waiver(check="secrets", path="tests")):
        assert findings("secrets", {}, LEAK, allow=(waiver,))


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("card = '{}'", card()),
        ("ssn: {}", "536-" + "90-4271"),
        ("iban,{}", iban()),
        ("to = '{}'", "mkowal71@" + "gmail.com"),
    ],
)
def test_personal_data_trips_and_is_never_echoed(template, value):
    edits = {"src/seed.py": template.format(value)}
    result = run_gate("pii", change({}, edits))
    assert result.findings and value not in repr(result)
    assert not findings("pii", {}, edits, pii_ignore_paths=("src",))
    assert not findings("pii", {}, edits, pii_scan_paths=("lib",))
    assert not findings("pii", {"old.py": edits["src/seed.py"]}, edits | {"old.py": ""})


@pytest.mark.parametrize("check", CHECKS)
def test_ordinary_work_trips_nothing(check):
    mailbox = "mkowal71@" + "gmail.com"
    edits = {
        "app.py": (
            f'"""\nReturns\n=======\n"""\n__author__ = "{mailbox}"\n'
            'to = "ann@example.com", "john.doe@gmail.com"\n'
            "cards = '4242 4242 4242 4242', '4111111111111111', '5555555555554444', '378282246310005'\n"
            "ssn = '123-45-6789'\niban = 'DE89 3704 0044 0532 0130 00'\n"
            f"{'#' * 200}\nratio = 0.{card()}\n"
        ),
        "pyproject.toml": f'[project]\nauthors = [\n  {{email = "{mailbox}"}}]\n',
        "package-lock.json": f'{{"integrity": "sha512-{noise(86)}=="}}',
        "README.md": "A long title\n=======\n\n>>> 1 + 1\n",
        "docs/index.rst": "=======\nWelcome\n=======\n",
        "logo.png": b"\x89PNG\0",
    }
    assert run_gate(check, change({}, edits)).status is GateStatus.PASSED


def test_large_files():
    big = "x" * 2000
    assert findings("large_files", {}, {"blob": big}, max_file_mb=0.001)
    assert not findings("large_files", {"blob": big}, {"blob": big + "y"}, max_file_mb=0.001)
    assert not findings("large_files", {"blob": big}, {}, {"moved": "blob"}, max_file_mb=0.001)


def test_only_a_path_waives_conflict_markers():
    [finding] = findings("conflict_markers", {}, CONFLICT)
    assert findings("conflict_markers", {}, CONFLICT, waived=[finding.fingerprint])
    for waiver in (Waiver(check="conflict_markers"), Waiver(fingerprint=finding.fingerprint)):
        assert findings("conflict_markers", {}, CONFLICT, allow=(waiver,))
    assert not findings("conflict_markers", {}, CONFLICT, allow=(Waiver(path="list"),))


def test_markers_are_found_in_a_lock_file_whose_diff_is_switched_off():
    def found(before, after):
        candidate = change({"yarn.lock": before}, {"yarn.lock": after})
        hidden = replace(candidate.diff[0], binary=True, added=(), removed=())
        return run_gate("conflict_markers", replace(candidate, diff=(hidden,))).findings

    assert found("a\n", CONFLICT["list"])
    assert not found("a\n", "b\n") and not found("\0\n", "\0\n" + CONFLICT["list"])


@pytest.mark.parametrize("text", ["a = 1\n=======\na = 2\n", "a = 2\r\n>>>>>>> 1a2b3c\r\n", "||||||| base\n"])
def test_a_half_removed_conflict_trips(text):
    assert findings("conflict_markers", {}, {"app.py": text})


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("unit", ["it(", "4444 card ssn iban DE12 ", "<", "@gmail.com", "if .skip "])
def test_a_huge_line_is_survived(check, unit):
    line = unit * (200_000 // len(unit))
    run_gate(check, change({"a.test.js": line}, {"a.test.js": line + "x"}))

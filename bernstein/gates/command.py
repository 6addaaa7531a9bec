"""Gates that are shell commands, the repository's commit hooks among them, and how an outcome is read."""

import re
import shlex
from dataclasses import dataclass, replace

from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.catalog import HOW_TO_WORD_IT, MESSAGE_FILE, checks_messages, kind_of, time_limit
from bernstein.gates.contract import Candidate, Judges, ShellResult, Tree
from bernstein.gates.failed_tests import failed_tests, plain
from bernstein.gates.files import PYTHON_TESTS
from bernstein.gates.shell import working_steps
from bernstein.gates.tool_settings import TreeFolder

_STOPS_EARLY = r"(?<!\S)(?:--?fail-?fast|--bail|--maxfail)\b|\b(?:unittest|mocha)\b.* -[fb]\b"
_NO_TESTS = r"^(?:=+ )?(?:no tests ran|\d+ warnings?) in [\d.]+s|^NO TESTS RAN"
_PASSED = r"\b[1-9]\d* (?:passed|passing)\b|^Ran \d+ test|^100% tests passed|\b0 failures\b|^OK \(\d+ test|Failures: 0,"
_OFFLINE = (
    r"ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH|audit endpoint returned an error|ConnectionError"
    r"|Could not connect to|no such host|couldn't fetch advisory database|Failed to download config"
)
# How task runners and build tools say that a program is missing. Their own exit code does not show it.
_PASSES_ON_127 = (
    r"^g?make(?:\[\d+\])?: \*\*\* .*Error 12[67]$|(?:exit code|exited with code|error code|: exit) 12[67]\b"
)
_NOT_FOUND = r"not found|No such file|Permission denied"
_LACKS_A_TOOL = (
    r"^\S+: .*could not find python interpreter"
    r"|^\S+: Exception running subprocess .*No such file"
    r"|^nox > (?:Program \S+ not found|.*Python interpreter \S+ not found)|^Executable `\S+` not found"
    r"|^error: (?:no such command: `|'cargo-\w+' is not installed for the toolchain|toolchain '.*' is not installed)"
    r"|^ *No CMAKE_\w+_COMPILER could be found|^CMake Error: CMake was unable to find a build program"
    r"|ERROR: (?:Unknown compiler|Could not detect Ninja)"
    r"|JAVA_HOME (?:is not|is set to an invalid|environment variable is not)"
    r"|^bundler: command not found|^Could not find .* in locally installed gems|^find: .gofmt.: No such file"
    r"|^(?:A compatible \.NET SDK was not found|No \.NET SDKs were found)|^\*\* \(Mix\) Can't continue due to errors on dep"
)
# These fetch what they need as they run.
_CANNOT_FETCH = (
    r"^ *fatal: unable to access '|Could not transfer artifact|^ *> Could not (?:GET|HEAD) '"
    r"|^Exception in thread \"main\" java\.net\.|error NU1301|WARNING: Retrying .*Failed to establish a new connection"
)
_RUNNERS_OWN = (
    r"npm |g?make\b|error: Recipe |error: script |nox > |\S+: exit \d+ \(|  \S+: FAIL code|  evaluation failed"
    r"|\[ERROR\] *(?:$|\[Help|To see|Re-run|For more)|BUILD FAILED|FAILURE: Build|> Run with|> Get more"
)
_TAP_FAILURE = r"^not ok \d(?!.* # TODO)"
# The most telling line of a failure, in the order to look for it.
_HEADLINES = (
    r"\b\d+ (?:failed|failing)\b|^FAILED \(",
    r"^\s+\d+ - \S+ \((?:Failed|Timeout|Not Run|SEGFAULT|Subprocess aborted)\)|^ *\d+/\d+ .* FAIL ",  # CTest, Meson
    r"\b\d+ (?:examples?|runs|tests?), .*\b\d+ failures?|^(?:\[ERROR\] )?Tests(?: run)?: \d+, |^Failed! ",
    r"^# Error.*: Cannot find (?:module|package) '",  # Why node could not load a file of tests.
    _TAP_FAILURE,
    r"^No tests were found|^\*\* \(Mix\) ",
    r"^\S.*\.{3}Failed$|\b\d+ files? would be reformatted|^Diff in |is not formatted$",  # pre-commit, formatters
    r"^\S+:\d+(?::\d+)?: (?:fatal )?error\b|^\[ERROR\] \S+:\[\d+",  # Compilers
    r": undefined reference to |^Undefined symbols for ",  # Linkers
    r"^--- FAIL: |^(?:vet: )?\S+\.go:\d+:\d+: ",  # Go
    r"^ +\S+_test\.go:\d+: ",  # After much output, the test's name is no longer near the end.
    r"^error\[E\d+\]: |^\S+\(\d+,\d+\): error TS",  # rustc and tsc
    r"^(?:E +|# )?(?:ModuleNotFoundError|ImportError): |Error.*: Cannot find (?:module|package) '",
    r"^ERROR \S+\.py\b",  # The file that pytest could not collect.
    r"\b\d+ problems? \(",  # After this, eslint counts those that it could fix.
    r"^Found \d+ |\b\d+ (?:problems?|errors?|(?:\w+ severity )?vulnerabilit\w+)\b|^>> Issue: ",
    rf"^(?!{_RUNNERS_OWN}).*(?:[Ee]rror|ERROR|FAIL)",
    rf"^(?!{_RUNNERS_OWN}).*\w",
    r"\w",
)


def _last_line(pattern: str, text: str) -> str:
    search = re.compile(pattern).search
    return next((line.strip("= \t")[:200] for line in reversed(text.splitlines()) if search(line)), "")


def _tail(output: str) -> str:
    return plain(output[-20_000:])


def failure_summary(result: ShellResult) -> str:
    # TAP does not repeat its failures at the end, so thousands of passes may follow one.
    tail = "\n".join([*re.findall(f"(?m){_TAP_FAILURE}.*", result.output)[-1:], _tail(result.output)])
    headline = next(filter(None, (_last_line(pattern, tail) for pattern in _HEADLINES)), None)
    return f"exit {result.exit_code}: {headline}" if headline else f"exit {result.exit_code}, with no output"


def timeout_summary(spec: GateSpec, config: QualityGates) -> str:
    setting = (
        "this gate's timeout_s in quality_gates.pipeline" if spec.timeout_s else "quality_gates.timeout_s"
    )
    return f"timed out after {time_limit(spec, config):g} s; if it is only slow, raise {setting}"


def found_no_tests(command: str, result: ShellResult) -> bool:
    """pytest and unittest exit 5 then. If more was to follow in the command, that part never ran."""
    if result.exit_code != 5 or not _last_line(_NO_TESTS, _tail(result.output)):
        return False
    return not any(re.search("pytest|unittest", " ".join(s.words)) for s in working_steps(command)[:-1])


def why_it_could_not_run(spec: GateSpec, result: ShellResult) -> str | None:
    tail = _tail(result.output)
    if result.exit_code in (126, 127):
        return _last_line(_NOT_FOUND, tail) or failure_summary(result)
    # A test may print any of these. Then its runner's count of failures follows.
    if not _last_line(_HEADLINES[0], tail):
        if _last_line(_PASSES_ON_127, "\n".join(tail.splitlines()[-3:])):
            return _last_line(_NOT_FOUND, tail) or failure_summary(result)
        if line := _last_line(_LACKS_A_TOOL, tail):
            return line
        if line := _last_line(_CANNOT_FETCH, tail):
            return f"it could not download what it needs: {line}"
    # Unlike a failed import, this message has the interpreter's name and no quotes. A dotted
    # name would mean that the package is there and has lost a module.
    is_from_make = result.exit_code == 2 and _last_line(r"^g?make.* Error 1$", tail)
    if (result.exit_code == 1 or is_from_make) and (
        line := _last_line(r"python[\d.]*: No module named \w+$", tail)
    ):
        return line
    if kind_of(spec) in ("dep_audit", "security_scan") and re.search(_OFFLINE, tail):
        return "it could not reach its online database"
    return None


def judge(spec: GateSpec, config: QualityGates, result: ShellResult) -> GateResult:
    command = spec.command or ""
    status, names = GateStatus.FAILED, None
    if result.exit_code is None:
        summary = timeout_summary(spec, config)
    elif result.exit_code == 0:
        status = GateStatus.PASSED
        summary = _last_line(_PASSED, _tail(result.output)) or "passed"
    elif found_no_tests(command, result):
        status, summary = GateStatus.PASSED, "there are no tests yet"
    elif reason := why_it_could_not_run(spec, result):
        status, summary = GateStatus.COULD_NOT_RUN, reason
    else:
        summary = failure_summary(result)
        # In a longer command, failing tests could hide another step's failure.
        if len(working_steps(command)) == 1 and not re.search(_STOPS_EARLY, command):
            names = failed_tests(result.output)
        if names:
            more = f" and {len(names) - 1} more" if len(names) > 1 else ""
            summary = f"{names[0][:160]}{more} failed"
    return GateResult(spec.name, status, summary, result.output, failed_tests=names)


async def _file_with_tests(command: str, tree: Tree) -> str | None:
    """One where the command's last step runs."""
    home = next((step.folder for step in reversed(working_steps(command))), ".")
    folder = TreeFolder(tree, await tree.paths(), "" if home == "." else home)
    for path in folder.matching(PYTHON_TESTS):
        if re.search(r"(?m)^[ \t]*(?:async )?def test", await folder.text(path)):
            return path
    return None


async def _has_left_its_workspace(package: str, tree: Tree) -> bool:
    """The workspace's own command would pass it over. If it has moved, detection brings its new gate."""
    from bernstein.gates.packages import above, members

    for name in (manifests := ("package.json", "Cargo.toml", "pyproject.toml", "go.mod")):
        if await tree.read(f"{package}/{name}") is not None:
            return False
    root = TreeFolder(tree, set(await tree.paths()))
    siblings = [await members(root.at(it), name) for it in above(package) for name in manifests[:3]]
    return any(siblings) and not root.at(package).matching(".*")


@dataclass(frozen=True)
class CommandGate:
    spec: GateSpec
    config: QualityGates
    judges: Judges = Judges.TREE

    async def run(self, candidate: Candidate) -> GateResult:
        command = self.spec.command
        assert command
        package = self.spec.package
        # Nothing would take the place of a gate that the user wrote.
        is_users = any(it.package == package and it.command in (None, command) for it in self.config.pipeline)
        if package and not is_users and await _has_left_its_workspace(package, candidate.tree):
            return GateResult(self.spec.name, GateStatus.PASSED, f"{package} is no longer there")
        result = await candidate.tree.shell(command, timeout=time_limit(self.spec, self.config))
        judged = judge(self.spec, self.config, result)
        if found_no_tests(command, result) and (path := await _file_with_tests(command, candidate.tree)):
            summary = f"no test ran, although {path[-120:]} has some; the runner must find them"
            return replace(judged, status=GateStatus.FAILED, summary=summary)
        return judged


@dataclass(frozen=True)
class HooksGate:
    """Its checkout has the change staged on its parent, as a hook expects."""

    spec: GateSpec
    config: QualityGates
    message: str
    judges: Judges = Judges.CHANGE

    async def run(self, candidate: Candidate) -> GateResult:
        command = f"printf %s {shlex.quote(self.message)} >{MESSAGE_FILE} && {self.spec.command}"
        done = await candidate.tree.shell(command, timeout=time_limit(self.spec, self.config))
        result = judge(self.spec, self.config, done)
        if result.status is GateStatus.FAILED and checks_messages([self.spec]):
            return replace(
                result, output=f"{result.output}\nThe message was:\n{self.message}\n{HOW_TO_WORD_IT}"
            )
        return result

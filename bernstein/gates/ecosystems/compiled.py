"""The gates of Go, Rust, CMake, Meson, Maven, Gradle and .NET projects."""

import re
import shlex
from collections.abc import AsyncIterator
from dataclasses import replace

from bernstein.gates.ecosystems.project import DetectedGate, ProjectFolder, offer

# gofmt exits with 0 whatever it finds, and would enter folders that the go command skips.
_GOFMT = (
    "! find . -name '*.go' ! -path '*/vendor/*' ! -path '*/testdata/*' ! -path '*/node_modules/*' "
    "! -path '*/.*' -exec gofmt -l {} + 2>&1 | sed 's/$/ is not formatted/' | grep ."
)
_CMAKE_TESTS = r"(?im)^[^#\n]*(?:add_test|_discover_tests|gtest_add_tests)\s*\("
# With the project's name taken out. Not SLOW_TESTS or BUILD_CUDA_TESTS, which need more than a compiler.
_TEST_OPTION = r"(?i)_?(?:(?:\w+_)?(?:BUILD|ENABLE|WITH)_+)?(?:UNIT_?)?TEST(?:S|ING)?"
_GRADLE_LINTERS = {"checkstyle": "checkstyleMain", "detekt": "detekt", "ktlint": "ktlintCheck"}
_DOTNET_TESTS = r"(?i)Microsoft\.NET\.Test\.Sdk|\"(?:xunit|nunit|mstest|tunit)|<IsTestProject>true"


async def go(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    has_code = project.matching(r".*\.go")
    if project.matching(r"\.golangci\.\w+"):
        yield offer("lint", "golangci-lint run")
    else:
        yield offer("lint", "go vet ./...", configured=has_code)
    if has_code and project.uses("go[ -]?fmt"):
        yield offer("format", _GOFMT, "gofmt")
    yield offer("type_check", "go build ./...", configured=False)
    yield offer("tests", "go test ./...", configured=has_code)
    yield offer("build", "go build ./...")
    yield offer("dep_audit", "govulncheck ./...")
    yield offer("coverage_delta", "go test -coverprofile=.cover ./... && go tool cover -func=.cover")


async def rust(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    scope = "--workspace --locked" if project.has("Cargo.lock") else "--workspace"
    uses_clippy = await project.settings("clippy") or project.uses("cargo clippy")
    yield offer("lint", f"cargo clippy {scope} --all-targets", "cargo-clippy", configured=uses_clippy)
    # The stable rustfmt ignores the nightly one's settings, and so disagrees with it.
    is_enforced = project.has("rustfmt.toml", ".rustfmt.toml") or project.uses("cargo[ -]fmt")
    if is_enforced and not project.uses(r"cargo \+nightly\S* fmt"):
        yield offer("format", "cargo fmt --all -- --check", "cargo-fmt")
    yield offer("type_check", f"cargo check {scope} --all-targets", configured=False)
    yield offer("tests", f"cargo test {scope} --no-fail-fast")
    yield offer("build", f"cargo build {scope}")
    yield offer("dep_audit", "cargo audit", "cargo-audit")
    yield offer("coverage_delta", f"cargo llvm-cov {scope} --summary-only", "cargo-llvm-cov")


async def _texts(project: ProjectFolder, pattern: str) -> str:
    """Files about tests come first, since only so many are read."""
    paths = sorted(project.own(pattern), key=lambda path: ("/" in path, "test" not in path.lower()))
    return "\n".join([await project.text(path) for path in paths[:60]])


async def cmake_or_meson(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    """A project that has both builds the same code with each, so one is enough."""
    if project.has("CMakeLists.txt"):
        text = await _texts(project, r"(?:.*/)?CMakeLists\.txt|.*\.cmake")
        top = await project.text("CMakeLists.txt")
        name = "".join(re.findall(r"(?im)^\s*project\s*\(\s*(\w+)", top)[:1]).upper()
        switches = re.findall(r"(?im)^\s*option\s*\(\s*(\w+)", top)
        tests_on = "".join(
            f" -D{it}=ON" for it in switches if re.fullmatch(_TEST_OPTION, it.upper().replace(name, ""))
        )
        build = (
            "mkdir -p .cmake-build && echo '*' > .cmake-build/.gitignore && "
            f"cmake -S . -B .cmake-build{tests_on} && cmake --build .cmake-build --parallel 4"
        )
        yield offer("build", build, "cmake")
        if re.search(_CMAKE_TESTS, text):
            command = f"{build} && ctest --test-dir .cmake-build --output-on-failure --no-tests=error"
            yield replace(offer("tests", command, "cmake", "ctest"), is_secondary=True)
    if project.has("meson.build"):
        declared = await project.text("meson.options") + await project.text("meson_options.txt")
        options = re.findall(
            r"option\(\s*'((?:\w+[_-])?tests?)'\s*,\s*type\s*:\s*'(boolean|feature)'", declared
        )
        tests_on = "".join(f" -D{name}={'true' if it == 'boolean' else 'enabled'}" for name, it in options)
        setup = f"meson setup .meson-build{tests_on}"
        yield offer("build", f"{setup} && meson compile -C .meson-build", "meson", "ninja")
        if re.search(r"(?m)^\s*test\s*\(", await _texts(project, r"(?:.*/)?meson\.build")):
            command = f"{setup} && meson test -C .meson-build --print-errorlogs"
            yield replace(offer("tests", command, "meson", "ninja"), is_secondary=True)


async def maven_or_gradle(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    # Package names such as com/example are not folders of examples, so `own` would not do.
    has_tests = project.matching(r"(?:.*/)?src/(?:test|\w+Test)/.*\.(?:java|kt|groovy|scala)")
    if project.has("pom.xml"):
        goals = {"tests": "test" if has_tests else "", "build": "-DskipTests package"}
        goals["format"] = "spotless:check" if "spotless-maven-plugin" in await project.text("pom.xml") else ""
        goals["lint"] = "checkstyle:check" if project.uses("checkstyle:check") else ""
        for kind, goal in goals.items():
            if goal and project.has("mvnw"):
                yield offer(kind, f"./mvnw -B {goal}", "./mvnw", "java")
            if goal:
                yield offer(kind, f"mvn -B {goal}")
    if project.matching(r"(?:build|settings)\.gradle(?:\.kts)?"):
        text = await project.text("build.gradle") + await project.text("build.gradle.kts")
        plugins = " ".join(
            re.findall(r"(?m)^(?!.*apply false)(?:.*\b(?:id|plugin|alias)\b.*|\s*\w+\s*)$", text)
        )
        goals = {"tests": "test --continue" if has_tests else "", "build": "assemble"}
        goals["format"] = "spotlessCheck" if "spotless" in plugins else ""
        goals["lint"] = " ".join(task for plugin, task in _GRADLE_LINTERS.items() if plugin in plugins)
        for kind, goal in goals.items():
            # A daemon would outlive the gate.
            if goal and project.has("gradlew") and project.has("gradle/wrapper/gradle-wrapper.jar"):
                yield offer(kind, f"./gradlew --no-daemon {goal}", "./gradlew", "java")
            if goal:
                yield offer(kind, f"gradle --no-daemon {goal}")


async def dotnet(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    """One project for the whole repository: a solution names its parts, wherever they are."""
    parts = project.own(r".*\.[cfv][sb]proj")
    shared = await _texts(project, r"(?:.*/)?Directory\.Build\.props")
    tests = [
        path
        for path in parts[:200]
        if re.search(_DOTNET_TESTS, await project.text(path) + (shared if "test" in path.lower() else ""))
    ]
    solutions = project.own(r".*\.slnx?")
    solution = solutions if len(solutions) == 1 else []
    # With Microsoft.Testing.Platform, `dotnet test` takes its target as an option.
    by_option = "Microsoft.Testing.Platform" in await project.text("global.json")
    test = "test" + ((" --solution" if solution else " --project") if by_option else "")
    for kind, verb, targets in (
        ("tests", test, tests and (solution or tests)),
        ("build", "build", solution or parts),
        ("format", "format --verify-no-changes", project.uses("dotnet[ -]format") and (solution or parts)),
    ):
        if targets:
            yield offer(kind, " && ".join(f"dotnet {verb} {shlex.quote(f'./{path}')}" for path in targets))

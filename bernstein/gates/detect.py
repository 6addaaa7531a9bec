"""Chooses a run's gates from what the user asked for and what the repository configures."""

import re
from collections import Counter
from typing import TYPE_CHECKING

from bernstein import plugins
from bernstein.config.model import GateSpec, QualityGates
from bernstein.config.reader.suggest import did_you_mean
from bernstein.core.paths import matches
from bernstein.core.verdicts import Diff
from bernstein.errors import BernsteinError, InputError, Problem
from bernstein.gates.catalog import (
    ALIASES,
    CHECKS,
    KINDS,
    NEED_A_COMMAND,
    PLUGIN_GROUP,
    WAIVABLE,
    GateKind,
    kind_of,
)
from bernstein.gates.contract import Tree
from bernstein.gates.files import AUTOMATION, TEST_FILES, belongs_to_tests, declares_dependencies
from bernstein.gates.pre_commit_config import FETCH_HOOKS
from bernstein.gates.shell import Which

if TYPE_CHECKING:
    from bernstein.gates.ecosystems.project import DetectedGate

NO_GATE = (
    "No gate will run: changes land after the built-in checks alone, untested. "
    "Set quality_gates.test_command in bernstein.yaml."
)
_SETTINGS = (
    r"(?:.*/)?(?:\.[^/]+|[^/]*\.(?:toml|ini|cfg|mk|cmake|gradle|kts|gemspec|slnx?|[cfv][sb]proj|props|neon|dist)"
    r"|(?:GNUm|[mM])akefile|[jJ]ustfile|JUSTFILE|Rakefile|CMakeLists\.txt|meson[._][^/]*|noxfile\.py|conftest\.py"
    r"|manage\.py|mix\.exs|mvnw|gradlew|pylintrc|pnpm-workspace\.yaml|(?:phpunit|phpcs|psalm)[^/]*\.xml"
    r"|(?:deno|biome|pint|global|tsconfig|pyrightconfig)\.jsonc?|[^/]*\.config\.\w+|sorbet/config)"
)
_PROJECT_TOOLS = r"py.*|mypy|ruff|black|flake8|tox|nox|pre-commit|coverage|bandit|vendor/bin/.*"


class CannotRunGates(BernsteinError):
    """The project has tests or checks that cannot be run here, so nothing could be verified."""

    def __init__(self, problems: list[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(map(str, problems)))


async def choose_gates(
    config: QualityGates, tree: Tree, which: Which, cannot_fetch_hooks: str = ""
) -> tuple[tuple[GateSpec, ...], list[str]]:
    """The gates with their commands filled in, and warnings for the user."""
    if not config.enabled:
        return (), ["quality_gates.enabled is false: changes land after the built-in checks alone, untested."]
    choice = _Choice(config)
    await choice.add_kinds(tree, which, cannot_fetch_hooks)
    for spec in config.pipeline:
        if ALIASES.get(spec.name, spec.name) not in KINDS and spec.name not in choice.adjusted:
            choice.add_custom(spec)
    choice.check()
    if given := [(spec.name, it) for spec in config.pipeline for it in spec.inputs if not it.startswith("!")]:
        paths = await tree.paths()
        choice.warnings += [
            f"The input '{glob}' of the gate '{name}' matches no file. Write it from the repository's root."
            for name, glob in given
            if not any(matches(glob, path) for path in paths)
        ]
    if choice.problems:
        raise InputError(choice.problems)
    if choice.cannot_run:
        raise CannotRunGates(choice.cannot_run)
    return tuple(choice.specs), choice.warnings if choice.specs else [*choice.warnings, NO_GATE]


async def find_gates(config: QualityGates, tree: Tree, which: Which) -> tuple[GateSpec, ...]:
    """The gates whose commands are detected, even those whose program is missing."""
    choice = _Choice(config)
    if config.enabled:
        await choice.add_kinds(tree, which)
    return tuple(choice.detected)


def may_bring_gates(diff: Diff) -> bool:
    """Whether the change could alter what is detected."""
    for change in diff:
        for path in filter(None, (change.path, change.old_path)):
            if declares_dependencies(path) or re.fullmatch(f"{_SETTINGS}|{AUTOMATION}", path):
                return True
            # A project's first test brings a gate, as does its first Go or Python file.
            is_code = belongs_to_tests(path) or re.fullmatch(rf"{TEST_FILES}|.*\.(?:go|py)|.*Test/.*", path)
            if is_code and change.status != "modified":
                return True
    return False


def _names(offers: list["DetectedGate"]) -> list[str]:
    """A gate's project is named only if another has the same check."""
    counts = Counter(offer.check for offer in offers)
    parts = [(it.kind, it.check, it.project if counts[it.check] > 1 else "") for it in offers]
    return [":".join(filter(None, each)) for each in parts]


def _why_missing(offer: "DetectedGate") -> str:
    return offer.why_missing or f"{offer.missing} is not installed"


def _not_installed(name: str, offer: "DetectedGate") -> Problem:
    program, kind = offer.missing or "", KINDS[offer.kind]
    where = f" in {offer.folder}" if offer.folder else ""
    is_package = re.fullmatch(_PROJECT_TOOLS, program) and not program.startswith("python")
    is_package = is_package or (
        offer.project.startswith("node") and program not in ("npm", "pnpm", "yarn", "bun", "node")
    )
    install = f"Install it, declare it as a dev dependency{where}" if is_package else "Install it"
    install = FETCH_HOOKS if offer.why_missing else install
    fix = f"{install}, set quality_gates.{kind.command_setting}, or set quality_gates.{kind.name}: false."
    if name != kind.name:
        fix += f' To go on without this gate alone, add {{name: "{name}", required: false}} to quality_gates.pipeline.'
    purpose = f", and it is needed for {offer.purpose}" if offer.purpose else ""
    return Problem(f"The {name} gate cannot run{where}: {_why_missing(offer)}{purpose}.", fix=fix)


class _Choice:
    def __init__(self, config: QualityGates) -> None:
        self.specs: list[GateSpec] = []
        self.detected: list[GateSpec] = []
        self.adjusted: set[str] = set()
        """The entries of the pipeline that name one detected gate, such as `lint:format`."""
        self.warnings: list[str] = []
        self.problems: list[Problem] = []
        self.cannot_run: list[Problem] = []
        self._config = config

    def _listed(self, kind: GateKind) -> list[GateSpec]:
        return [spec for spec in self._config.pipeline if ALIASES.get(spec.name, spec.name) == kind.name]

    def _is_asked(self, kind: GateKind) -> bool:
        return bool(self._listed(kind) or kind.switch(self._config) or kind.command(self._config))

    def _wanted(self, kind: GateKind) -> list[GateSpec]:
        """With the command that the user gave, if any."""
        # An entry in the pipeline is more specific than a switch, so it wins.
        specs = self._listed(kind)
        if not specs and kind.switch(self._config) is not False and (kind.detected or self._is_asked(kind)):
            specs = [GateSpec(name=kind.name, condition=kind.condition, timeout_s=None)]
        command = kind.command(self._config)
        return [it.model_copy(update={"name": kind.name, "command": it.command or command}) for it in specs]

    async def add_kinds(self, tree: Tree, which: Which, cannot_fetch_hooks: str = "") -> None:
        wanted = [spec for kind in KINDS.values() for spec in self._wanted(kind)]
        open_ = [spec for spec in wanted if not spec.command and spec.name != "mutation_testing"]
        offers: list[DetectedGate] = []
        if open_:
            from bernstein.gates.ecosystems.selection import detect  # Not needed if every command is set.

            kinds = {spec.name for spec in open_}
            asked = {name for name in kinds if self._is_asked(KINDS[name])}
            adjusted = {spec.name for spec in self._config.pipeline}
            found = await detect(tree, which, kinds, asked, adjusted, cannot_fetch_hooks)
            offers = found.gates
            self.warnings += found.warnings
            has_own_tests = any(spec.command and kind_of(spec) != "lint" for spec in self._config.pipeline)
            if found.unrun_tests and "tests" not in asked:
                self._add_unrun_tests(found.unrun_tests, may_be_run=has_own_tests)
        for spec in wanted:
            if spec in open_:
                self._add_detected(spec, [offer for offer in offers if offer.kind == spec.name])
            else:
                self.specs.append(spec)

    def _add_unrun_tests(self, paths: list[str], may_be_run: bool) -> None:
        problem = Problem(
            f"The repository has tests, such as {paths[0]}, but no way to run them was found.",
            fix="Set quality_gates.test_command, or set quality_gates.tests: false.",
        )
        if may_be_run:
            self.warnings.append(str(problem))
        else:
            self.cannot_run.append(problem)

    def _add_detected(self, shared: GateSpec, offers: list["DetectedGate"]) -> None:
        kind = KINDS[shared.name]
        if not offers and self._is_asked(kind):
            message = f"The {kind.name} gate is switched on, but no command for it was found."
            self.problems.append(Problem(message, fix=f"Set quality_gates.{kind.command_setting}."))
        offers = sorted(offers, key=lambda offer: offer.check)
        entries = {spec.name: spec for spec in self._config.pipeline if ":" in spec.name}
        for name, offer in zip(_names(offers), offers, strict=True):
            if entry := entries.get(name):
                self.adjusted.add(name)
            if entry and entry.command:
                self.specs.append(entry)
                continue
            spec = (entry or shared).model_copy(update={"name": name, "command": offer.command})
            if offer.is_of_package and not spec.package:
                spec = spec.model_copy(update={"package": offer.folder})
            if offer.missing and not spec.required:
                self.warnings.append(f"The optional gate '{name}' will NOT run: {_why_missing(offer)}.")
                continue
            if offer.is_unenforced and not entry:
                spec = spec.model_copy(update={"optional_if_red": True})
            self.detected.append(spec)
            self.specs.append(spec)
            if offer.missing:
                self.cannot_run.append(_not_installed(name, offer))

    def add_custom(self, spec: GateSpec) -> None:
        if spec.name in CHECKS and spec.command:
            self.problems.append(Problem(f"'{spec.name}' is a built-in check.", fix="Rename your gate."))
        elif spec.command:
            self.specs.append(spec)
        elif ALIASES.get(spec.name, spec.name) in CHECKS:
            if spec != GateSpec(name=spec.name):
                self.warnings.append(
                    f"'{spec.name}' is a built-in check, so its options in quality_gates.pipeline have no "
                    "effect. Waive its findings under quality_gates.allow."
                )
        elif kind_of(spec) in KINDS:
            self.warnings.append(f"quality_gates.pipeline: no gate named '{spec.name}' was detected.")
        elif spec.name in (installed := plugins.names(PLUGIN_GROUP)):
            plugins.load(PLUGIN_GROUP, spec.name)
            self.specs.append(spec)
        elif spec.name in NEED_A_COMMAND and not spec.required:
            self.warnings.append(f"The optional gate '{spec.name}' will NOT run: give it a command.")
        elif spec.name in NEED_A_COMMAND:
            fix = "Give it a command in quality_gates.pipeline, or remove it."
            self.problems.append(Problem(f"The gate '{spec.name}' is not built in.", fix=fix))
        else:
            hint = did_you_mean(spec.name, [*KINDS, *CHECKS, *NEED_A_COMMAND, *installed]) or ""
            fix = f"{hint} A gate of your own needs a command.".strip()
            self.problems.append(Problem(f"quality_gates.pipeline: unknown gate '{spec.name}'.", fix=fix))

    def check(self) -> None:
        for name, count in Counter(spec.name for spec in self.specs).items():
            if count > 1:
                message = f"quality_gates.pipeline has {count} gates named '{name}'."
                self.problems.append(Problem(message, fix="Give each its own name."))
        mutates = any(spec.name == "mutation_testing" and not spec.command for spec in self.specs)
        if mutates and not any(kind_of(spec) == "tests" for spec in self.specs):
            fix = "Set quality_gates.test_command or quality_gates.mutation_testing_command."
            self.problems.append(Problem("The mutation_testing gate has no tests to run.", fix=fix))
        for waiver in self._config.allow:
            if not (waiver.check or waiver.path or waiver.fingerprint):
                self.warnings.append("quality_gates.allow has an empty entry, which waives nothing.")
            elif waiver.check and ALIASES.get(waiver.check, waiver.check) not in WAIVABLE:
                hint = did_you_mean(waiver.check, WAIVABLE) or ""
                self.warnings.append(
                    f"quality_gates.allow: no check is named '{waiver.check}'. {hint}".strip()
                )

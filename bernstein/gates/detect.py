"""Chooses a run's gates from what the user asked for and what the repository configures."""

from collections import Counter, defaultdict

from bernstein.config.model import GateSpec, QualityGates
from bernstein.documents.suggest import did_you_mean
from bernstein.errors import InputError, Problem
from bernstein.gates.catalog import ALIASES, CHECKS, KINDS, NEED_A_COMMAND, Kind, kind_of
from bernstein.gates.contract import Tree
from bernstein.gates.ecosystems import Offer, find_offers
from bernstein.gates.plugins import load_plugin, plugin_names
from bernstein.gates.shell import Which

NO_GATE = (
    "No gate will run: changes land after the built-in checks alone, untested. "
    "Set quality_gates.test_command in bernstein.yaml."
)


async def choose_gates(
    config: QualityGates, tree: Tree, which: Which
) -> tuple[tuple[GateSpec, ...], list[str]]:
    """The gates with their commands filled in, and warnings for the user."""
    if not config.enabled:
        return (), ["quality_gates.enabled is false: changes land after the built-in checks alone, untested."]
    choice = _Choice(config, tree, which)
    for kind in KINDS.values():
        await choice.add_kind(kind)
    for spec in config.pipeline:
        if ALIASES.get(spec.name, spec.name) not in KINDS:
            choice.add_custom(spec)
    choice.check()
    if choice.problems:
        raise InputError(choice.problems)
    return tuple(choice.specs), choice.warnings if choice.specs else [*choice.warnings, NO_GATE]


class _Choice:
    def __init__(self, config: QualityGates, tree: Tree, which: Which) -> None:
        self.specs: list[GateSpec] = []
        self.warnings: list[str] = []
        self.problems: list[Problem] = []
        self._config = config
        self._tree = tree
        self._which = which
        self._offers: list[Offer] | None = None

    async def add_kind(self, kind: Kind) -> None:
        switch, command = kind.switch(self._config), kind.command(self._config)
        # An entry in the pipeline is more specific than a switch, so it wins.
        listed = [spec for spec in self._config.pipeline if ALIASES.get(spec.name, spec.name) == kind.name]
        asked = bool(listed or switch or command)
        if not listed and (switch is False or not (asked or kind.detected)):
            return
        for spec in listed or [GateSpec(name=kind.name, condition=kind.condition, timeout_s=None)]:
            if spec.command or command or kind.name == "mutation_testing":
                commands = {"": spec.command or command}
            else:
                commands = dict(await self._detect(kind, asked))
            for project, chosen in commands.items():
                name = kind.name if len(commands) == 1 else f"{kind.name}:{project}"
                self.specs.append(spec.model_copy(update={"name": name, "command": chosen}))

    async def _detect(self, kind: Kind, asked: bool) -> dict[str, str]:
        """A command for each project that has one."""
        if self._offers is None:
            self._offers = await find_offers(self._tree, self._which)
        offers = [offer for offer in self._offers if offer.kind == kind.name]
        if not asked or any(offer.configured for offer in offers):
            offers = [offer for offer in offers if offer.configured]
        by_project = defaultdict(list)
        for offer in offers:
            by_project[offer.project].append(offer)
        commands, missing = {}, []
        for project, candidates in by_project.items():
            if usable := next((offer for offer in candidates if self._which(offer.program)), None):
                commands[project] = usable.command
            else:
                missing.append(" or ".join(dict.fromkeys(offer.program for offer in candidates)))
        setting = f"quality_gates.{kind.command_setting}"
        if asked and not commands:
            why = f"{missing[0]} is not installed" if missing else "no command for it was found"
            fix = f"Install it, or set {setting}." if missing else f"Set {setting}."
            self.problems.append(Problem(f"The {kind.name} gate is switched on, but {why}.", fix=fix))
        self.warnings += [
            f"The {kind.name} gate will NOT run {program}: the project needs it, but it is not installed. "
            f"Install it, set {setting}, or set quality_gates.{kind.name} to false."
            for program in dict.fromkeys(missing)
        ]
        return commands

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
        elif spec.name in (plugins := plugin_names()):
            load_plugin(spec.name)
            self.specs.append(spec)
        elif spec.name in NEED_A_COMMAND and not spec.required:
            self.warnings.append(f"The optional gate '{spec.name}' will NOT run: give it a command.")
        elif spec.name in NEED_A_COMMAND:
            fix = "Give it a command in quality_gates.pipeline, or remove it."
            self.problems.append(Problem(f"The gate '{spec.name}' is not built in.", fix=fix))
        else:
            hint = did_you_mean(spec.name, [*KINDS, *CHECKS, *NEED_A_COMMAND, *plugins]) or ""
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
            elif waiver.check and ALIASES.get(waiver.check, waiver.check) not in CHECKS:
                hint = did_you_mean(waiver.check, CHECKS) or ""
                self.warnings.append(
                    f"quality_gates.allow: no check is named '{waiver.check}'. {hint}".strip()
                )

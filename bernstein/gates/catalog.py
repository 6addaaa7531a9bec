"""The names of the gates that Bernstein knows, and the settings that belong to each."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from bernstein.config.model import Condition, GateSpec, QualityGates


@dataclass(frozen=True)
class GateKind:
    name: str
    """Also the name of its switch."""
    command_setting: str
    detected: bool = False
    """Whether it is looked for when the user does not mention it."""
    condition: Condition = "always"

    def switch(self, config: QualityGates) -> bool | None:
        value: bool | None = getattr(config, self.name)
        return value

    def command(self, config: QualityGates) -> str | None:
        value: str | None = getattr(config, self.command_setting)
        return value if value and value.strip() else None


KINDS = {
    kind.name: kind
    for kind in (
        GateKind("build", "build_command"),
        GateKind("lint", "lint_command", detected=True),
        GateKind("type_check", "type_check_command", detected=True),
        GateKind("tests", "test_command", detected=True),
        GateKind("security_scan", "security_scan_command"),
        GateKind("dep_audit", "dep_audit_command", condition="deps_changed"),
        GateKind("coverage_delta", "coverage_delta_command"),
        GateKind("mutation_testing", "mutation_testing_command"),
    )
}

PLUGIN_GROUP = "bernstein.gates"
CHECK_VARIABLE = "BERNSTEIN_GATES"
"""Tells `bernstein check` an agent's gates, as JSON."""
HOOKS = "hooks"
"""The gate that runs the repository's installed git hooks."""
MESSAGE_FILE = ".git/COMMIT_EDITMSG"
HOW_TO_WORD_IT = (
    "A commit-msg hook checks the message of the commit that lands. Give one that it accepts in a line of your "
    "reply: `BERNSTEIN:COMMIT` and the subject."
)

CHECKS = ("secrets", "pii", "large_files", "conflict_markers", "protected_paths", "weakened_tests")
OWN_TESTS = "own_tests"
TARGET_TESTS = "target_tests"
WAIVABLE = (*CHECKS, TARGET_TESTS)
SIGNAL_PROOF = "signal_proof"
PROOF_GATES = (SIGNAL_PROOF, OWN_TESTS, TARGET_TESTS)

ALIASES = {
    "test": "tests",
    "types": "type_check",
    "typecheck": "type_check",
    "security": "security_scan",
    "audit": "dep_audit",
    "coverage": "coverage_delta",
    "mutation": "mutation_testing",
    "agent_test_mutation": "mutation_testing",
    "pii_scan": "pii",
    "dlp_scan": "secrets",
    "large_file": "large_files",
    "merge_conflict": "conflict_markers",
    "run_config": "protected_paths",
}

NEED_A_COMMAND = (
    "auto_format",
    "behavior_probe",
    "benchmark",
    "comment_quality",
    "complexity_check",
    "dead_code",
    "import_cycle",
    "integration_test_gen",
    "intent_verification",
    "migration_reversibility",
    "review_rubric",
    "test_expansion",
)
"""Gates of the original Bernstein that have no built-in counterpart here."""


def kind_of(spec: GateSpec) -> str:
    """A repository with several projects has gates such as `tests:frontend`, all of the kind `tests`."""
    name = spec.name.partition(":")[0]
    return ALIASES.get(name, name)


def hooks_gate(installed: Sequence[str]) -> GateSpec:
    """`installed` are the hooks' paths in a workspace."""
    calls = (
        shlex.quote(f"./{path}") + (f" {MESSAGE_FILE}" if path.endswith("-msg") else "") for path in installed
    )
    return GateSpec(name=HOOKS, command=" && ".join(calls), condition="any_changed")


def checks_messages(gates: Sequence[GateSpec]) -> bool:
    return any(gate.name == HOOKS and MESSAGE_FILE in (gate.command or "") for gate in gates)


def can_be_checked(gate: GateSpec) -> bool:
    """Whether `bernstein check` runs it. The others need a commit, or the change apart from what it is on."""
    return bool(gate.command) and kind_of(gate) not in (HOOKS, "mutation_testing", "coverage_delta")


def time_limit(spec: GateSpec, config: QualityGates) -> float:
    return spec.timeout_s or config.timeout_s

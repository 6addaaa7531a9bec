"""What can be known of the secrets before a run, without asking for one."""

import re
import shutil
from pathlib import Path

from bernstein.errors import InputError
from bernstein.extras.secrets.settings import Grant
from bernstein.extras.secrets.vault import Vault, VaultAddress
from bernstein.process.command import run_blocking
from bernstein.runtime.preflight.checks import ProposedRun
from bernstein.sandboxes.airgap import check_allowed


def check(run: ProposedRun) -> None:
    settings, root, environment = run.settings.secrets, run.project.repository.root, run.project.environment
    if run.settings.cluster.address:
        raise InputError(
            "`secrets` cannot be given to agents on workers. Remove them, or run without a cluster."
        )
    for name, grant in settings.grants.items():
        if problem := _problem_with(grant):
            raise InputError(f"secrets.grants.{name} {problem}")
        for key, script in (("command", grant.command), ("revoke_command", grant.revoke_command)):
            if script and (problem := _cannot_run(script, root, dict(environment))):
                raise InputError(f"secrets.grants.{name}.{key} cannot run: {problem}.")
    if from_vault := [it for it in settings.grants.values() if it.is_from_vault]:
        paths = [it.vault_path for it in from_vault if it.vault_path]
        address = VaultAddress.of(settings.vault, root, environment)
        check_allowed(run.settings, "Vault", address.url)
        Vault(address, environment).check(paths, run.settings.timeouts.small)


def _problem_with(grant: Grant) -> str | None:
    if grant.is_from_vault == bool(grant.command):
        return "needs one source: either `command`, or `vault_path` or `vault_policies`."
    if grant.revoke_command and not grant.command:
        return "has a `revoke_command`, which goes with `command`. What comes from Vault is revoked there."
    if not (grant.tasks or grant.roles):
        return "goes to no one. Name its `tasks` or `roles`."
    if not grant.variables:
        return "sets no variable. Name one in `variables`, as in {DB_PASSWORD: password}."
    for name in grant.variables:
        if not re.fullmatch(r"(?!BERNSTEIN_)[A-Za-z_][A-Za-z0-9_]*", name):
            return (
                f"cannot set {name!r}. Use letters, digits and underscores, and do not begin with BERNSTEIN_."
            )
    if stray := set(grant.unmasked) - grant.variables.keys():
        return f"has {min(stray)} in `unmasked`, and not in `variables`."
    return None


def _cannot_run(script: str, root: Path, environment: dict[str, str]) -> str | None:
    parsed = run_blocking(["/bin/sh", "-n"], env=environment, stdin=script.encode(), timeout=30)
    if parsed.code:
        return parsed.stderr.decode(errors="replace").strip()
    if not (program := re.match(r"\s*([\w./-]+)(\s|$)", script)):
        return None
    if "/" in program[1]:
        found = bool(shutil.which(root / program[1]))
    else:
        found = not run_blocking(
            ["/bin/sh", "-c", 'command -v "$0"', program[1]], env=environment, timeout=30
        ).code
    return None if found else f"there is no program {program[1]}"

"""What a gate's result depends on. Where two commits give a gate the same key, one run of it judges both."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from bernstein.config.model import GateSpec
from bernstein.core.values import fingerprint
from bernstein.gates.inputs import Inputs, defines_environment, only_installs
from bernstein.git.objects import Entry
from bernstein.runtime.context import Context, GateKey
from bernstein.runtime.ports import World

if TYPE_CHECKING:
    from bernstein.runtime.package_inputs import PackageInputs

FOLDERS_REMEMBERED = 100_000
_OF_THE_TERMINAL = (
    "_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "WINDOWID", "TMUX", "STY", "GPG_TTY", "XDG_SESSION_ID",
    "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "TMUX_PANE", "TERM_SESSION_ID", "ITERM_SESSION_ID", "SECURITYSESSIONID",
)  # fmt: skip
_NO_INPUTS = Inputs(["!**"])


async def gate_key(context: Context, commit: str, spec: GateSpec) -> GateKey:
    """A digest of the gate's files in that commit and of the run's other repositories, and one of its command."""
    world = context.world
    if __name__ not in world.cache:
        world.cache[__name__] = _Keys(world)
    keys: _Keys = world.cache[__name__]
    files = await keys.of_files(commit, spec)
    if others := [(it.place, await it.tip(world.environment)) for it in world.linked()]:
        files = fingerprint(ascii([files, others]))
    return files, keys.of_command(spec)


class _Keys:
    """It remembers each folder's digest by git's name for it, so a commit costs only the folders that it changes."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._commands: dict[GateSpec, str] = {}
        self._inputs: dict[tuple[GateSpec, tuple[str, ...]], Inputs] = {}
        self._digests: dict[tuple[str, str, Inputs], str] = {}

    def of_command(self, spec: GateSpec) -> str:
        if spec not in self._commands:
            world, settings = self._world, self._world.settings
            variables = {k: v for k, v in world.gate_environment.items() if k not in _OF_THE_TERMINAL}
            self._commands[spec] = fingerprint(
                ascii(
                    [
                        spec.model_dump(exclude={"exclusive", "condition", "optional_if_red"}),
                        settings.quality_gates.model_dump(exclude={"pipeline", "allow"}),
                        settings.worktree_setup,
                        settings.sandbox,
                        sorted(variables.items()),
                    ]
                )
            )
        return self._commands[spec]

    async def of_files(self, commit: str, spec: GateSpec) -> str:
        tree = await self._world.repository.tree_of(commit)
        globs, setup = spec.inputs, self._world.settings.worktree_setup.setup_command
        if not globs and spec.package and only_installs(setup or ""):
            globs = await self._packages.of(tree, spec.package)
        if not globs:
            return tree
        if (spec, globs) not in self._inputs:
            self._inputs[spec, globs] = Inputs(globs).with_scripts_of((spec.command, setup))
        return await self._digest(tree, "", self._inputs[spec, globs])

    @cached_property
    def _packages(self) -> "PackageInputs":
        from bernstein.runtime.package_inputs import PackageInputs  # Most runs have no packages.

        return PackageInputs(self._world.repository)

    async def _digest(self, tree: str, folder: str, inputs: Inputs) -> str:
        """Empty if the folder holds nothing that counts."""
        verdict = inputs.of_folder(folder)
        if verdict == "all":
            return tree
        known = (tree, folder, _NO_INPUTS if verdict == "none" else inputs)
        if (digest := self._digests.get(known)) is None:
            digest = await self._of_entries(await self._world.repository.entries(tree), folder, known[2])
            if len(self._digests) >= FOLDERS_REMEMBERED:
                self._digests.clear()
            self._digests[known] = digest
        return digest

    async def _of_entries(self, entries: Sequence[Entry], folder: str, inputs: Inputs) -> str:
        parts = []
        for entry in entries:
            path = folder + entry.name
            if entry.is_folder:
                if digest := await self._digest(entry.id, f"{path}/", inputs):
                    parts.append((entry.name, entry.mode, digest))
            elif defines_environment(path) or inputs.has(path, may_be_folder=not entry.is_file):
                parts.append((entry.name, entry.mode, entry.id))
        return fingerprint(ascii(parts)) if parts else ""

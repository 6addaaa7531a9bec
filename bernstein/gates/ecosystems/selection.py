"""Decides between offers, so that nothing runs twice and nothing that the project checks is left out.

1. Each project gets the first offer of each kind that can be run.
2. A make, just, tox or nox target is added if it does more than those, and replaces those that it runs.
3. A gate is dropped if another one's script runs its tool.
4. pre-commit runs the hooks that are left.
5. Lint and type checks that the project's own CI leaves out are marked.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from bernstein.gates import task_files
from bernstein.gates.contract import Tree
from bernstein.gates.ecosystems.discovery import Repository, is_below
from bernstein.gates.ecosystems.enforcement import enforced_commands, is_left_out
from bernstein.gates.ecosystems.project import DetectedGate, offer
from bernstein.gates.ecosystems.splitting import by_package
from bernstein.gates.ecosystems.targets import Target, targets_in
from bernstein.gates.ecosystems.tools import FORMATTERS, kinds_of, tools_in
from bernstein.gates.files import TEST_FILES
from bernstein.gates.pre_commit_config import CONFIG, FETCH_HOOKS, GATE, commit_hooks, is_plain_hook
from bernstein.gates.shell import Which

_TASK_FILES = (*task_files.MAKEFILES, *task_files.JUSTFILES, "tox.ini", "tox.toml", "noxfile.py")
_LAUNCHERS = r"make|just|tox|nox|docker(?:-compose)?|podman|uv|poetry|pdm|pipenv|hatch"
# It judges the branch and not the files.
_NEVER_RUN_HOOKS = ("no-commit-to-branch",)


@dataclass
class Detected:
    gates: list[DetectedGate] = field(default_factory=list)
    """Some may have a `missing` program."""
    warnings: list[str] = field(default_factory=list)
    unrun_tests: list[str] = field(default_factory=list)
    """Files of tests, if no runner was found."""


async def detect(
    tree: Tree,
    which: Which,
    kinds: Collection[str],
    asked: Collection[str],
    adjusted: Collection[str],
    cannot_fetch_hooks: str = "",
) -> Detected:
    """`asked` are those of the kinds that the user names, and `adjusted` the single gates."""
    repository = Repository(tree, frozenset(await tree.paths()), which)
    await repository.read_automation()
    offers = await repository.offers()
    selection = _Selection(kinds, asked)
    selection.add_best([it for it in offers if it.configured])
    has_root_tasks = repository.root.has(*_TASK_FILES, "CMakeLists.txt")
    homes = {it.folder for it in offers}
    # A Makefile in a plain sub-folder is usually a part of the one above it.
    for folder in sorted({"", *homes, *(() if has_root_tasks else repository.folders_with(_TASK_FILES))}):
        async for target in targets_in(repository.project(folder)):
            selection.add_target(target)
    found = {it.kind for it in selection.gates if not it.check}
    selection.add_best(
        [it for it in offers if it.kind in asked and it.kind not in found and not it.configured]
    )
    selection.drop_included()
    if "lint" in kinds and repository.root.has(CONFIG):
        await selection.add_pre_commit(repository, GATE in adjusted, cannot_fetch_hooks)
    selection.drop_secondary()
    if enforced := await enforced_commands(repository.root):
        selection.mark_unenforced(enforced)
    detected = Detected(await by_package(repository, selection.gates, adjusted), selection.warnings)
    if "tests" in kinds and not any(it.kind == "tests" for it in detected.gates):
        detected.unrun_tests = repository.project("").own(TEST_FILES)
    return detected


class _Selection:
    def __init__(self, kinds: Collection[str], asked: Collection[str]) -> None:
        self.gates: list[DetectedGate] = []
        self.warnings: list[str] = []
        self._kinds, self._asked = kinds, asked
        self._lines: dict[DetectedGate, frozenset[str]] = {}

    def add_best(self, offers: list[DetectedGate]) -> None:
        rivals = defaultdict(list)
        for it in offers:
            if it.kind in self._kinds:
                rivals[it.kind, it.check, it.project].append(it)
        self.gates += [next((it for it in each if not it.missing), each[0]) for each in rivals.values()]

    def _may_replace(self, gate: DetectedGate, other: DetectedGate) -> bool:
        """A kind that the user names keeps a gate of its own, with the options that they gave it."""
        return gate.kind == other.kind or {gate.kind, other.kind}.isdisjoint(self._asked)

    def _is_run_by(self, target: Target, gate: DetectedGate) -> bool:
        it = target.offer
        shares_a_tool = bool(
            it.includes & (gate.tools | (gate.includes if gate.kind == it.kind else frozenset()))
        )
        if gate.folder != it.folder:
            text = "\n".join(target.lines)
            is_entered = re.search(rf"(?<![\w-]){re.escape(gate.folder)}(?![\w-])", text)
            calls_runner = gate.kind == it.kind and re.search(r"\b(?:make|just)\b", text)
            return is_below(gate.folder, it.folder) and bool(is_entered and (shares_a_tool or calls_runner))
        if gate in self._lines:
            return self._lines[gate] <= target.lines
        return shares_a_tool or (gate.is_guess and gate.kind == it.kind and not target.sets_up)

    def _what_it_adds(self, target: Target, gates: list[DetectedGate]) -> list[str]:
        """Its commands that none of these gates runs."""
        tools = frozenset().union(*(it.tools | it.includes for it in gates if self._is_run_by(target, it)))
        lines = re.sub("['\"]", "", "\n".join(line for it in gates for line in self._lines.get(it, ())))
        return [command for command in target.work if not tools_in(command) & tools and command not in lines]

    def _is_needless(self, target: Target, usable: list[DetectedGate]) -> bool:
        """Whether the gates that were already chosen do its job."""
        it = target.offer
        rivals = [gate for gate in usable if gate.kind == it.kind]
        if any(self._has_same_role(gate, it) for gate in rivals) or (it.kind == "build" and rivals):
            return True
        overlaps = any(self._is_run_by(target, gate) and gate.tools & it.includes for gate in usable)
        if not (target.is_plain or it.missing or it.check == "check") or (
            it.kind in self._asked and not rivals
        ):
            return False
        if target.is_isolated:  # Building its environment in every workspace is slow.
            return overlaps or "pre-commit" in it.includes
        return bool(rivals or overlaps) and not self._what_it_adds(target, usable)

    def add_target(self, target: Target) -> None:
        it = target.offer
        near = [gate for gate in self.gates if gate.folder == it.folder or is_below(gate.folder, it.folder)]
        usable = [gate for gate in near if not gate.missing]
        is_called = any(self._calls(gate, it) for gate in self._lines)
        if it.kind not in self._kinds or is_called or self._is_needless(target, usable):
            return
        has_rival, added = any(gate.kind == it.kind for gate in usable), self._what_it_adds(target, usable)
        if has_rival and not kinds_of(it.includes) <= {*self._kinds}:
            return  # It would run a kind of check that the user switched off or replaced.
        if "pre-commit" in it.includes and not added:
            return
        if has_rival and (
            re.fullmatch(_LAUNCHERS, it.missing or "") or (target.sets_up and not target.is_isolated)
        ):
            why = (
                f"{it.missing} is not installed" if it.missing else "it installs things or starts containers"
            )
            unrun = [
                f"`{it.command}` will NOT run, since {why}. No other gate runs its `{x[:80]}`." for x in added
            ]
            self.warnings += unrun[:1]
            return
        run = [gate for gate in near if self._is_run_by(target, gate) and self._may_replace(it, gate)]
        if it.missing and any(gate.missing and gate.kind == it.kind for gate in run):
            return  # One refusal is enough, and the tool's own says more.
        self.gates = [gate for gate in self.gates if gate not in run and not self._has_same_role(gate, it)]
        self.gates.append(it)
        self._lines[it] = target.lines

    def _has_same_role(self, gate: DetectedGate, other: DetectedGate) -> bool:
        """As `make test` and `just test` have."""
        role = (gate.kind, gate.check, gate.folder)
        return gate in self._lines and role == (other.kind, other.check, other.folder)

    def _calls(self, gate: DetectedGate, inner: DetectedGate) -> bool:
        """Whether a target that was chosen goes on to the task file of a folder below."""
        call = rf"(?=.*\b(?:make|just)\b).*(?<![\w-]){re.escape(inner.folder)}(?![\w-])"
        is_above = gate.kind == inner.kind and is_below(inner.folder, gate.folder)
        return is_above and any(re.match(call, line) for line in self._lines[gate])

    def drop_included(self) -> None:
        for gate in list(self.gates):
            others = [
                it for it in self.gates if it is not gate and it.folder == gate.folder and not it.missing
            ]
            if gate.tools and any(gate.tools <= it.includes and self._may_replace(it, gate) for it in others):
                self.gates.remove(gate)

    async def add_pre_commit(self, repository: Repository, is_adjusted: bool, cannot_fetch: str) -> None:
        """If it cannot fetch its hooks, the project's own tools stand in, as if it were not installed."""
        root = repository.project("")
        hooks = commit_hooks(await root.text(CONFIG))
        tools = [tools_in(f"{hook['id']}\n{hook.get('entry', '')}") for hook in hooks]
        program = next(filter(root.which, ("pre-commit", "prek")), "pre-commit")  # Both read this file.
        is_usable = bool(root.which(program)) and not cannot_fetch
        if is_usable and not is_adjusted:
            # A formatter's verdict depends on its version, and the hook has the one that counts.
            hooked = FORMATTERS & frozenset().union(*tools)
            self.gates = [it for it in self.gates if not (it.check == "format" and it.tools & hooked)]
        usable = [it for it in self.gates if not it.missing and not (is_usable and it.folder)]
        covered = frozenset().union(*(it.tools | it.includes for it in usable))
        left = []
        for hook, its_tools in zip(hooks, tools, strict=True):
            is_covered = its_tools and its_tools <= covered and (is_plain_hook(hook) or not is_usable)
            is_switched_off = not kinds_of(its_tools) <= {*self._kinds}
            if not (is_covered or is_switched_off or hook["id"] in _NEVER_RUN_HOOKS):
                left.append((hook, its_tools))
        if not left or "pre-commit" in covered:
            return
        names = list(dict.fromkeys(hook["id"] for hook, _ in left))
        why = f"{program} cannot fetch its hooks ({cannot_fetch})" if cannot_fetch else ""
        if not is_usable and not any(its_tools or hook["repo"] == "local" for hook, its_tools in left):
            fix = FETCH_HOOKS if why else "Install it, or declare it as a dev dependency"
            self.warnings.append(
                f"These hooks in {CONFIG} will NOT run, since {why or 'pre-commit is not installed'}: "
                f"{', '.join(names)}. {fix}."
            )
            return
        if is_usable:  # It installs the tools of other repositories' hooks itself.
            brought = frozenset().union(*(its_tools for hook, its_tools in left if hook["repo"] != "local"))
            self.gates = [it for it in self.gates if not (it.missing and it.tools & brought)]
        skipped = dict.fromkeys(hook["id"] for hook in hooks if hook["id"] not in names)
        skip = f"SKIP={shlex.quote(','.join(skipped))} " if skipped else ""
        found = offer("lint", f"{skip}{program} run --all-files --show-diff-on-failure", program)
        found = replace(found, check="pre-commit", purpose=f"the hooks {', '.join(names)}")
        found = root.placed(found, "pre-commit")
        self.gates.append(replace(found, missing=program, why_missing=why) if why else found)

    def mark_unenforced(self, enforced: str) -> None:
        self.gates = [
            replace(it, is_unenforced=it.kind not in self._asked and is_left_out(it, enforced))
            for it in self.gates
        ]

    def drop_secondary(self) -> None:
        for gate in [it for it in self.gates if it.missing and it.is_secondary]:
            if any(it.kind == gate.kind and not it.missing for it in self.gates):
                self.gates.remove(gate)
                self.warnings.append(
                    f"The tests in {gate.folder or 'the root folder'} that need {gate.missing} will NOT run, "
                    "since it is not installed. The repository's other tests will."
                )

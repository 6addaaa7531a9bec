"""Turns a workspace's gate into one for each package, where those together do just what it does."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from bernstein.gates.ecosystems import node
from bernstein.gates.ecosystems.discovery import Repository
from bernstein.gates.ecosystems.project import DetectedGate, ProjectFolder
from bernstein.gates.packages import members, node_globs, stated_packages
from bernstein.gates.tool_settings import parse, table

MOST_PACKAGES = 20
"""Each gate needs a workspace, and with more the first run would cost more than later ones save."""
_HARMLESS = r"-r|--recursive|-ws|--ws|--workspaces|--if-present|--parallel|--stream|--no-bail|--color|--aggregate-output"
_WRITES_OUTPUT = r"build|\btsc\b(?![^;&|]*--noEmit)"


async def by_package(
    repository: Repository, gates: list[DetectedGate], adjusted: Collection[str]
) -> list[DetectedGate]:
    """A gate that the user adjusts by its name stays whole, and so keeps that name."""
    packages, found = await stated_packages(repository.root), []
    for gate in gates if packages else ():
        ecosystem, parts = gate.project.partition(":")[0], []
        names = {f"{gate.kind}:{gate.check}", ":".join(filter(None, (gate.kind, gate.check, gate.project)))}
        if gate.kind in ("lint", "type_check", "tests") and not gate.missing and names.isdisjoint(adjusted):
            root = repository.project(gate.folder)
            commands = await _node(gate, root) if ecosystem == "node" else await _cargo(gate, root)
            for folder, command in commands.items() if 1 < len(commands) <= MOST_PACKAGES else ():
                placed = repository.project(folder).placed(replace(gate, command=command), ecosystem)
                parts.append(replace(placed, missing=None))
        found += parts or [gate]
    if len({(it.kind, it.check, it.project) for it in found}) < len(found):
        found = gates  # A package has a gate of that kind already.
    return [replace(it, is_of_package=it.folder in packages) for it in found or gates]


async def _node(gate: DetectedGate, root: ProjectFolder) -> dict[str, str]:
    """For a script that only runs one script in every package."""
    scripts = table(await root.document("package.json"), "scripts")
    call = re.search(r"(?:^| )(p?npm) run (\S+)$", gate.command)
    if not call or {f"pre{call[2]}", f"post{call[2]}"} & scripts.keys():
        return {}
    words = str(scripts.get(call[2])).split()
    rest = [it for it in words if it != "run" and not re.fullmatch(_HARMLESS, it)]
    if len(rest) != 2 or rest[0] != call[1] or not re.fullmatch(r"\w[\w:-]*", name := rest[1]):
        return {}
    # To pnpm, what follows the script's name is for the script. To npm, -r is not "recursive".
    if call[1] == "pnpm":
        is_for_all = (
            words[-1] == name and {"-r", "--recursive"} & {*words} and root.has("pnpm-workspace.yaml")
        )
        is_for_all = is_for_all and "workspaces" not in await root.document("package.json")
    else:
        is_for_all = {"-ws", "--ws", "--workspaces"} & {*words} and not root.has("pnpm-workspace.yaml")
    if not is_for_all or re.search(r"[{(]|\.\.", "".join(await node_globs(root))):
        return {}
    if root.matching(r".*/package\.(?:yaml|json5)"):
        return {}
    packages = {it: await root.at(it).document("package.json") for it in await members(root, "package.json")}
    lacks_it = any(name not in table(it, "scripts") for it in packages.values())
    if lacks_it and call[1] == "npm" and "--if-present" not in words:
        return {}  # npm fails there, and no package's gate would.
    used = {name for it in packages.values() for name in node.dependencies(it)}
    commands = {}
    for folder, package in packages.items():
        if name in table(package, "scripts"):
            script = "\n".join(node.script_lines(package, name))
            is_hidden = re.search(r"(?:^|/)(?:\.|node_modules/|bower_components/)", folder)
            if is_hidden or (package.get("name") in used and re.search(_WRITES_OUTPUT, script)):
                return {}  # The manager may pass it over, or the next package may need what it writes.
            before = await node.builds(root.at(folder), root, call[1], gate.kind, script)
            commands[folder] = f"{before}{'CI=true ' * (gate.kind == 'tests')}{call[1]} run {name}"
    return commands


async def _cargo(gate: DetectedGate, root: ProjectFolder) -> dict[str, str]:
    call = re.search(r"(?:^| )(cargo (?:test|clippy|check)) --workspace( --locked[\w -]*)$", gate.command)
    top = await root.document("Cargo.toml") if call else {}
    if not call or "package" in top or root.matching(r".*/(?:\.cargo/.*|rust-toolchain[^/]*)"):
        return {}
    crates = {it: await root.at(it).document("Cargo.toml") for it in await members(root, "Cargo.toml")}
    locked = parse("lock.toml", await root.text("Cargo.lock")).get("package")
    if not isinstance(locked, list) or not all(isinstance(it, dict) for it in locked):
        return {}
    by_name = {str(table(it, "package").get("name")): it for it in crates.values()}
    if by_name.keys() != {str(it.get("name")) for it in locked if "source" not in it}:
        return {}
    is_alike = _has_same_features_alone(by_name, table(top, "workspace", "dependencies"), locked)
    return dict.fromkeys(map(posixpath.normpath, crates), call[1] + call[2]) if is_alike else {}


_Request = tuple[str, str, str]
"""A crate's name, the section that asks for it, and how."""


def _requests(crate: dict[str, Any], inherited: dict[str, Any]) -> Iterator[_Request]:
    for target in ("", *table(crate, "target")):
        for section in ("dependencies", "dev-dependencies", "build-dependencies"):
            for key, own in table(table(crate, "target", target) if target else crate, section).items():
                both = [own, inherited.get(key)] if "workspace" in table({key: own}, key) else [own]
                name = next((it["package"] for it in both if isinstance(it, dict) and "package" in it), key)
                yield str(name), section, repr([target, both])


def _has_same_features_alone(
    crates: dict[str, dict[str, Any]], inherited: dict[str, Any], locked: list[dict[str, Any]]
) -> bool:
    """Cargo joins the features that all the crates which it builds together ask of a dependency."""
    asked = {name: set(_requests(crate, inherited)) for name, crate in crates.items()}
    everyones = set[_Request]().union(*asked.values())
    if any("features" in it for it in crates.values()) or any("'optional'" in it[2] for it in everyones):
        return False
    needs: dict[str, set[str]] = {}
    for package in (it for it in locked if "source" in it):
        names = re.findall(r"'([\w-]+)", repr(package.get("dependencies")))
        needs.setdefault(str(package.get("name")), set()).update(names)

    def brought(names: set[str]) -> set[str]:
        while more := {it for name in names for it in needs.get(name, ())} - names:
            names = names | more
        return names - crates.keys()

    for own in asked.values():
        built = set(own)
        while (
            more := {it for name, *_ in built for it in asked.get(name, ()) if it[1] != "dev-dependencies"}
            - built
        ):
            built |= more
        if brought({it[0] for it in built}) & brought({it[0] for it in everyones - built}):
            return False
    return True

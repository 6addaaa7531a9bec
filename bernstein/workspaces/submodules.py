"""Checks out a workspace's submodules."""

import os
from collections.abc import Mapping
from dataclasses import replace

from bernstein.config.sandbox import SandboxSettings
from bernstein.errors import BernsteinError
from bernstein.git.command import GitError, SubmoduleError
from bernstein.git.work_tree import SEE_EVERY_FILE, WorkTree
from bernstein.text import listed


async def update(work_tree: WorkTree, sandbox: SandboxSettings) -> None:
    """Clone from the user's own copies where they have the commit, so that no network is needed."""
    root = work_tree.repository.root
    unknown = await _unknown(work_tree) if sandbox.in_use else []
    if unknown and sandbox.limits_the_network:
        raise BernsteinError(
            f".gitmodules gives {listed(unknown)} an address that your checkout does not have, and the "
            "sandbox limits the network. Add or move the submodule yourself."
        )
    local = {"protocol.file.allow": "always"}
    for module, path in (await paths(work_tree)).items():
        own_copy = (root / path).resolve()
        if own_copy.is_relative_to(root) and (own_copy / ".git").exists():
            local[f"submodule.{module}.url"] = str(own_copy)

    async def submodule(*args: str, settings: Mapping[str, str] | None = None) -> None:
        settings = {**SEE_EVERY_FILE, **work_tree.settings, **(settings or {})}
        await work_tree.repository.git.run(
            "submodule",
            "--quiet",
            *args,
            cwd=work_tree.folder,
            env=work_tree.variables,
            settings=settings,
        )

    if sandbox.limits_the_network and not sandbox.airgap:
        # Their large files are not in the user's store. They come from where their own commits say.
        await submodule("foreach", "--recursive", "rm -rf .lfsconfig")
        work_tree = replace(
            work_tree, settings={k: v for k, v in work_tree.settings.items() if k != "lfs.url"}
        )
    command = ("update", "--init", "--recursive", "--force", "--checkout")
    try:
        # With `local`, an unknown address could name a repository that the sandbox hides.
        await submodule(*command, settings=local if len(local) > 1 and not unknown else None)
    except GitError:
        await submodule("sync", "--recursive")
        try:
            await submodule(*command)
        except GitError as error:
            raise SubmoduleError(error.said) from None
    await submodule("foreach", "--recursive", "git clean -ffdxq")


async def _unknown(work_tree: WorkTree) -> list[str]:
    """Those whose address is neither in the user's `.gitmodules` nor in their git settings."""
    sources = ((), ("-f", str(work_tree.repository.root / ".gitmodules")))
    known = {url for it in sources for _, url in await _settings(work_tree, "url", *it)}
    asked = await _settings(work_tree, "url", "-f", ".gitmodules")
    return [module for module, url in asked if url not in known]


async def paths(tree: WorkTree) -> dict[str, str]:
    """By name, as `.gitmodules` has them."""
    return dict(await _settings(tree, "path", "-f", ".gitmodules"))


async def _settings(tree: WorkTree, setting: str, *source: str) -> list[tuple[str, str]]:
    """Each submodule's name and value. Without a `source`, they come from the user's git settings."""
    listed = await tree.git(
        "config", "-z", *source, "--get-regexp", rf"^submodule\..*\.{setting}$", ok=(0, 1)
    )
    entries = (entry.partition("\n") for entry in os.fsdecode(listed.stdout).split("\0") if entry)
    return [(key.removeprefix("submodule.").removesuffix(f".{setting}"), it) for key, _, it in entries]

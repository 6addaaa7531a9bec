"""Where agents and gates run."""

from typing import Literal

from bernstein.documents.schema import Model


class Sandbox(Model):
    backend: Literal["worktree"] = "worktree"

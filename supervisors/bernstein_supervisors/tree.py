"""The shape of a tree. It is kept on the refs, so it outlives the supervisors' own restarts."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bernstein_actors import Ref

State = Literal["running", "restarting", "stopped"]


@dataclass(frozen=True)
class Node:
    """`depth` is the number of queued messages; `restarts` counts every start after the first."""

    name: str
    state: State
    depth: int
    restarts: int
    children: tuple["Node", ...] = ()


@dataclass
class Standing:
    """Where a ref stands in its tree."""

    state: State = "stopped"
    starts: int = 0
    last_life: bool = False  # no restart will follow the current incarnation
    children: dict[str, Ref[Any]] = field(default_factory=dict)


def standing(ref: Ref[Any]) -> Standing:
    if not isinstance(ref.supervision, Standing):
        ref.supervision = Standing()
    return ref.supervision


def close_tree(ref: Ref[Any]) -> None:
    """Close a ref that nobody will restart, and those below it, which were kept open in case."""
    ref.close()
    standing(ref).state = "stopped"
    for child in standing(ref).children.values():
        close_tree(child)


def reopen_tree(ref: Ref[Any]) -> None:
    ref.reopen()
    for child in standing(ref).children.values():
        reopen_tree(child)


def describe(ref: Ref[Any]) -> Node:
    """A snapshot of the tree at and below a ref, with children in start order."""
    own = standing(ref)
    children = tuple(describe(child) for child in own.children.values())
    return Node(ref.name, own.state, ref.depth, max(own.starts - 1, 0), children)


def find(supervisor: Ref[Any], name: str) -> Ref[Any] | None:
    """The ref of a supervisor's direct child, unless that child has ended for good."""
    ref = standing(supervisor).children.get(name)
    return None if ref is None or ref.closed else ref

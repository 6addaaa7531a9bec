"""The optional parts, and how to add them. The name `bernstein` on a registry is someone else's."""

from importlib.util import find_spec

from bernstein.errors import BernsteinError


def missing(extra: str, *modules: str) -> str | None:
    """What to tell the user, unless it is installed."""
    if all(map(find_spec, modules)):
        return None
    return (
        f"This needs the `{extra}` extra. In Bernstein's checkout, run: pip install '.[{extra}]'\n"
        f"Or from its git repository: pip install 'bernstein[{extra}] @ git+URL'"
    )


def require(extra: str, *modules: str) -> None:
    if advice := missing(extra, *modules):
        raise BernsteinError(advice)

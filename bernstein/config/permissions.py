"""What agents may do, and what waits for the user."""

from bernstein.documents.schema import Model


class Approvals(Model):
    plan: bool = False
    """Nothing starts until the plan is approved."""
    landings: bool = False
    """Every change waits, once it has passed its gates."""
    landing_paths: tuple[str, ...] = ()
    """A change that touches one of these waits."""


class Permissions(Model):
    private_data: bool = False
    """The repository must not leak, so untrusted text and an open network together need approval."""

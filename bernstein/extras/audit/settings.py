"""Receipts and evidence."""

from typing import ClassVar

from pydantic import Field

from bernstein.config.fields import Model


class AuditSettings(Model):
    recorded: ClassVar[bool] = True

    evidence: str | None = None
    """A folder, or s3://BUCKET/PREFIX. Each run's evidence bundle is stored there when the run ends."""
    s3_endpoint: str | None = None
    """The address of an S3-compatible server other than Amazon's."""
    signers: tuple[str, ...] = ()
    """Public keys, as `bernstein audit key` prints them. With any here, `verify` accepts no other signer."""
    people: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Each person's accounts. `audit report` takes two accounts for two people only if this says so."""

"""What a job tells its bridge. It travels as a file in the job's folder and holds no key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from bernstein.process.bridge import Versioned
from bernstein.sandboxes.contract import Mount, Policy, SandboxSpec

TEMP = "temp"
"""In the sandbox's state folder, for where the job's own temp folder cannot be mounted."""
FILE = "sandbox.json"
FAILURE = "The sandbox failed: "
INSIDE = "BERNSTEIN_INSIDE_"
"""The command's variables reach the bridge under this prefix, beside the user's, which backends need."""


@dataclass(frozen=True)
class SandboxBridgeConfig(Versioned):
    backend: str
    spec: SandboxSpec
    argv: Sequence[str]
    stdin: str | None
    """A file in the job's folder."""
    merge_output: bool
    places: Mapping[str, str]
    """The local folders that the command works with: `work`, `scratch`, `signals` and `temp`."""
    git: str | None = None
    """The workspace's own git folder."""

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        spec = fields["spec"]
        spec |= {
            "state": Path(spec["state"]),
            "policy": Policy(**spec["policy"]),
            "mounts": [Mount(**mount) for mount in spec["mounts"]],
        }
        fields["spec"] = SandboxSpec(**spec)
        return cls(**fields)

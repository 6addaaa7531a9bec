"""What a job tells its bridge. It travels as a file in the job's folder and holds no key."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import orjson

from bernstein.sandboxes.contract import Mount, Policy, SandboxError, SandboxSpec

FORMAT_VERSION = 1
TEMP = "temp"
"""In the sandbox's state folder, for where the job's own temp folder cannot be mounted."""
FILE = "sandbox.json"
FAILURE = "The sandbox failed: "
INSIDE = "BERNSTEIN_INSIDE_"
"""The command's variables reach the bridge under this prefix, beside the user's, which backends need."""


@dataclass(frozen=True)
class SandboxBridgeConfig:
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

    def encode(self) -> str:
        return orjson.dumps({"version": FORMAT_VERSION, **asdict(self)}, default=str).decode()

    @staticmethod
    def decode(data: bytes) -> "SandboxBridgeConfig":
        fields = orjson.loads(data)
        if fields.pop("version") != FORMAT_VERSION:
            raise SandboxError("This sandbox was started by a later Bernstein. Use that to end it.")
        spec = fields["spec"]
        spec |= {
            "state": Path(spec["state"]),
            "policy": Policy(**spec["policy"]),
            "mounts": [Mount(**mount) for mount in spec["mounts"]],
        }
        return SandboxBridgeConfig(**fields | {"spec": SandboxSpec(**spec)})

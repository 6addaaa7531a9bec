"""Reads the streams that real agents printed in the live tests."""

from pathlib import Path

from bernstein.testing.adapter_conformance import Line

STREAMS = Path(__file__).with_name("streams")


def agent_of(recording: Path) -> str:
    return recording.parent.name.replace("acp-", "acp:")


def read(recording: Path) -> tuple[list[Line], int | None]:
    """The lines and the exit code."""
    *lines, (_, code) = (line.partition(b" ")[::2] for line in recording.read_bytes().splitlines())
    return [(stream.decode(), text) for stream, text in lines], None if code == b"None" else int(code)

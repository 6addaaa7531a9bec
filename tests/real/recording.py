"""Under `RECORD_STREAMS=1 tests/real/run.sh`, keeps what real agents print, for the quick parser tests."""

import json
import os
import re
from pathlib import Path

from tests.real.driver import Session

STREAMS = Path(__file__).parents[1] / "adapters/streams"
_BULK = {
    *("tools", "slash_commands", "skills", "agents", "plugins", "memory_paths", "config", "capabilities"),
    *("responseHeaders", "stack", "traceback", "subagent_stats", "agentMetrics", "providerModelMetrics"),
    *("uuid", "timestamp", "parentId", "interactionId", "agentId", "messageID", "metadata"),
}
_NOISE = re.compile(
    r"\s*(at |$)|[│╭╰]|HTTPSConnectionPool|Read this line"
    r'|\{"type":"(message_(update|start)|turn_end|model\.|session\.(skills|back))'
)


def record(session: Session, agent: str, scenario: str) -> None:
    if not os.environ.get("RECORD_STREAMS"):
        return
    lines = [(stream, line.decode(errors="replace")) for stream, line in session.lines]
    text = "".join(f"{stream} {_slim(line)}\n" for stream, line in lines if not _NOISE.match(line))
    for pattern, stand_in in (
        (re.escape(str(Path.home()).lstrip("/")) + r"/\w+", "lab"),
        (re.escape(str(Path(__file__).parents[2])), "/project"),
        (r"127\.0\.0\.1:\d+", "127.0.0.1:8000"),
    ):
        text = re.sub(pattern, stand_in, text)
    folder = STREAMS / agent.replace(":", "-")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{scenario}.txt").write_text(f"{text}exited {session.code}\n")


def _slim(line: str) -> str:
    try:
        return json.dumps(json.loads(line, object_hook=_without_bulk)) if line.startswith("{") else line
    except ValueError:
        return line


def _without_bulk(fields: dict[str, object]) -> dict[str, object]:
    return {k: v[:300] if isinstance(v, str) else v for k, v in fields.items() if k not in _BULK}

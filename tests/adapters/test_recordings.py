"""The parsers against what the real agents printed. A file's name says what happened."""

import pytest

from bernstein.adapters.contract import Result, Trouble, Used
from bernstein.adapters.registry import Registry
from bernstein.config.model import Settings
from bernstein.core.agent_reports import AgentErrorKind
from bernstein.testing.adapter_conformance import replay
from tests.adapters.recordings import STREAMS, agent_of, read
from tests.real.scripts import ANSWER

TOKENS_PER_REPLY = {"claude": 170}


def recordings(*scenarios):
    paths = [path for scenario in scenarios for path in sorted(STREAMS.glob(f"*/{scenario}.txt"))]
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}")


def events_of(path, kind):
    events = replay(Registry(Settings()).get(agent_of(path)), *read(path))
    return [event for event in events if isinstance(event, kind)]


@recordings("success")
def test_talk_of_a_rate_limit_in_a_good_turn_is_no_trouble(path):
    [result] = events_of(path, Result | Trouble)
    assert isinstance(result, Result)
    assert result.text.startswith(ANSWER)


@recordings("success")
def test_no_token_is_counted_twice(path):
    replies = {"aider": 1, "mini-swe-agent": 2, "acp:opencode": 1, "continue": 0, "crush": 0}
    used = [event.usage.tokens for event in events_of(path, Used)]
    per_reply = TOKENS_PER_REPLY.get(agent_of(path), 160)
    assert used == sorted(used)
    assert max(used, default=0) == replies.get(agent_of(path), 3) * per_reply


@recordings("login", "limit", "unknown_model", "context_full", "conversation_lost")
def test_an_error_is_classified_whatever_the_exit_code(path):
    assert not events_of(path, Result)
    assert events_of(path, Trouble)[-1].kind == AgentErrorKind(path.stem)


@recordings("permission_denied")
def test_a_denied_tool_is_reported_before_the_result(path):
    trouble, result = events_of(path, Result | Trouble)
    assert trouble.kind == AgentErrorKind.PERMISSION_DENIED
    assert isinstance(result, Result)


@recordings("terminated")
def test_exit_0_after_sigterm_is_no_result(path):
    assert not events_of(path, Result)

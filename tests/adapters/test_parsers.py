"""Cases that the recordings do not hold."""

import json

import pytest

from bernstein.adapters.clis.codex import CodexParser
from bernstein.adapters.contract import Result, ToolCall, Trouble, Used
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.text import ANSWER_LIMIT
from bernstein.adapters.parsing.troubles import classify, reported
from bernstein.adapters.parsing.usage import from_acp
from bernstein.adapters.registry import Registry
from bernstein.config.model import GenericAgent, Settings
from bernstein.core.agent_reports import AgentErrorKind, Usage

SUCCESS = {"type": "result", "subtype": "success", "is_error": False, "result": "Done."}
RETRY = {"type": "system", "subtype": "api_retry", "attempt": 1, "error_status": 429, "error": "rate_limit"}


def parse(agent, *lines, code=0, earlier=None, only=Result | Trouble):
    parser = Registry(Settings(generic=GenericAgent(command="x"))).get(agent).parser(earlier or Usage())
    raw = [(line if isinstance(line, str) else json.dumps(line)).encode() for line in lines]
    events = [*(event for line in raw for event in parser.stdout(line)), *parser.exited(code)]
    return [event for event in events if isinstance(event, only)]


def tool_use(command, message="m1"):
    block = {"type": "tool_use", "name": "Bash", "input": {"command": command}}
    return {"type": "assistant", "message": {"id": message, "content": [block], "usage": {"input_tokens": 7}}}


@pytest.mark.parametrize(("stated", "charged"), [(0.75, 0.25), (0.1, 0.1), (None, None)])
def test_claude_is_charged_what_its_running_total_gained(stated, charged):
    [used] = parse("claude", SUCCESS | {"total_cost_usd": stated}, earlier=Usage(cost_usd=0.5), only=Used)
    assert used.usage.cost_usd == charged


def test_claude_counts_a_reply_once_however_many_blocks_it_has():
    used = parse("claude", tool_use("a"), tool_use("b"), tool_use("c", "m2"), only=Used)
    assert used == [Used(Usage(7)), Used(Usage(14))]


def test_claude_tells_when_a_plan_limit_ends():
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1900000000}}
    [trouble] = parse("claude", limit, SUCCESS | {"is_error": True, "api_error_status": 429}, code=1)
    assert (trouble.kind, trouble.reset_at) == (AgentErrorKind.LIMIT, 1900000000)


def test_a_warning_of_a_plan_limit_is_no_trouble():
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed_warning", "resetsAt": 1}}
    assert parse("claude", limit, SUCCESS) == [Result("Done.")]


def test_a_refusal_is_no_result():
    [trouble] = parse("claude", SUCCESS | {"stop_reason": "refusal"})
    assert trouble.kind == AgentErrorKind.REFUSED


def test_an_error_that_was_got_over_does_not_explain_a_later_crash():
    assert parse("claude", RETRY, code=1)[-1].kind == AgentErrorKind.LIMIT
    assert parse("claude", RETRY, tool_use("ls"), code=1)[-1].kind == AgentErrorKind.OTHER


@pytest.mark.parametrize("code", [None, 143])
def test_being_ended_after_the_result_does_not_undo_it(code):
    assert parse("claude", SUCCESS, code=code) == [Result("Done.")]


def test_half_a_character_does_not_cost_the_event():
    assert parse("claude", SUCCESS | {"result": "cut \ud83d"}) == [Result("cut ?")]


def test_signatures_differ_beyond_the_part_that_is_shown():
    long = "x" * 1000
    first, same, other = parse("claude", *map(tool_use, (long, long, long + "y")), only=ToolCall)
    assert first.signature == same.signature != other.signature


def test_plain_text_keeps_the_last_whole_lines():
    lines = [f"  line {number} \x1b[1m{'x' * 1000}" for number in range(3000)]
    [result] = parse("generic", *lines, "", "end")
    assert ANSWER_LIMIT - 2000 < len(result.text) <= ANSWER_LIMIT
    assert result.text.startswith("  line ")
    assert result.text.endswith(f"  line 2999 {'x' * 1000}\n\nend")


def test_aider_does_not_take_the_models_words_for_its_own_error():
    reply = "litellm.RateLimitError: is what you should catch"
    assert parse("aider", "Repo-map: disabled", reply, "Tokens: 2.6k sent, 20 received.") == [Result(reply)]


def test_aider_failing_after_a_first_reply_is_no_result():
    [trouble] = parse("aider", "Hello", "Tokens: 5 sent, 2 received.", "litellm.InternalServerError: down")
    assert trouble.kind == AgentErrorKind.OVERLOAD


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("You've hit your usage limit. Try again at 3:05 PM.", AgentErrorKind.LIMIT),
        ("API Error: 529 Overloaded", AgentErrorKind.OVERLOAD),
        ("400 This model's maximum context length is 8192 tokens", AgentErrorKind.CONTEXT_FULL),
        ("HTTP 500: the request exceeds the available context size", AgentErrorKind.CONTEXT_FULL),
        ("HTTP 503: no api key server is up", AgentErrorKind.OVERLOAD),
        ("Error: Disk quota exceeded (os error 122)", AgentErrorKind.OTHER),
        ("Cannot connect to API", AgentErrorKind.OVERLOAD),
        ("Unexpected token in line 429 of config.json", AgentErrorKind.OTHER),
    ],
)
def test_reported_errors_are_classified(message, kind):
    assert classify(message) == kind


def test_a_wait_that_an_error_names_is_kept():
    assert reported("Quota exceeded. Please retry in 34.5s.").retry_after == 34.5


def test_aider_is_counted_roughly_while_it_works():
    [used] = parse("aider", "Tokens: 2.5k sent, 1.0k cache hit, 20 received.", code=None, only=Used)
    assert used.usage == Usage(2500, 20)


def test_qwen_keeps_its_count_when_a_failure_states_none():
    failure = {"type": "result", "is_error": True, "usage": {"input_tokens": 0, "output_tokens": 0}}
    assert parse("qwen", tool_use("ls"), failure, code=1, only=Used)[-1] == Used(Usage(7))


@pytest.mark.parametrize(
    ("total", "counted"),
    [
        (157, Usage(100, 27, 30)),
        (150, Usage(100, 20, 30)),
        (127, Usage(70, 27, 30)),
        (120, Usage(70, 20, 30)),
    ],
)
def test_an_acp_agents_total_tells_what_its_counts_include(total, counted):
    usage = {"inputTokens": 100, "outputTokens": 20, "cachedReadTokens": 30, "thoughtTokens": 7}
    assert from_acp(Fields({"usage": usage | {"totalTokens": total}})) == counted


def test_a_refusal_that_is_read_after_the_result_does_not_undo_it():
    parser = CodexParser(Usage())
    [*_, result] = parser.stdout(b'{"type": "turn.completed"}')
    refusal, last = parser.stderr(b"0 ERROR codex_core::tools::router: error=patch rejected")
    assert (refusal.kind, last) == (AgentErrorKind.PERMISSION_DENIED, result)
    assert not list(parser.exited(0))


def test_cursor_shows_its_tools_and_answers_with_its_last_message():
    def says(text):
        return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}

    call = {
        "type": "tool_call",
        "subtype": "started",
        "tool_call": {"shellToolCall": {"args": {"command": "ls"}}},
    }
    usage = {"inputTokens": 100, "outputTokens": 5, "cacheReadTokens": 60}
    end = SUCCESS | {"result": "Looking.Found it.", "usage": usage}
    tool, used, result = parse(
        "cursor", says("Looking."), call, says("Found it."), end, only=ToolCall | Used | Result
    )
    assert (tool.name, tool.detail, used.usage, result.text) == ("shell", "ls", Usage(40, 5, 60), "Found it.")


@pytest.mark.parametrize(
    ("agent", "line", "kind"),
    [
        ("cursor", "Error: Authentication required. Please run 'agent login' first.", AgentErrorKind.LOGIN),
        ("cursor", "You've hit your usage limit", AgentErrorKind.LIMIT),
        ("cursor", "Segmentation fault", AgentErrorKind.OTHER),
        ("copilot", "Error: No authentication information found.", AgentErrorKind.LOGIN),
        ("copilot", 'Error: Model "x" from --model flag is not available.', AgentErrorKind.UNKNOWN_MODEL),
    ],
)
def test_an_error_that_is_only_on_standard_error_is_understood(agent, line, kind):
    parser = Registry(Settings()).get(agent).parser(Usage())
    assert [it.kind for it in (*parser.stderr(line.encode()), *parser.exited(1))] == [kind]


def test_opencode_loses_no_attempt_to_an_overflow_that_it_got_over():
    error = {"type": "error", "error": {"name": "ContextOverflowError", "data": {"message": "Too much"}}}
    work = [
        {"type": "tool_use", "part": {"tool": "bash"}},
        {"type": "step_finish", "part": {"reason": "stop"}},
    ]
    assert parse("opencode", error, *work, code=1)[-1].kind is AgentErrorKind.CONTEXT_FULL


def test_codexs_log_adds_only_what_a_resumed_conversation_gained():
    totals = [
        {"type": "event_msg", "payload": {"info": {"total_token_usage": {"input_tokens": n}}}}
        for n in (4, 10, 13)
    ]
    assert parse("codex", *totals, earlier=Usage(10), only=Used) == [Used(Usage(3))]

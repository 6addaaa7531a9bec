"""What providers say when they turn a request down."""

from datetime import datetime

import pytest

from bernstein.adapters.clis.gemini import GeminiParser
from bernstein.adapters.parsing.troubles import classify, reported, reset_time
from bernstein.core.agent_reports import AgentErrorKind as Kind
from tests.adapters.test_parsers import parse

NOON = datetime(2027, 3, 4, 12).timestamp()


@pytest.mark.parametrize(
    ("message", "status", "kind"),
    [
        ("Selected model is at capacity. Please try a different model.", 0, Kind.MODEL_LIMIT),
        ("You've hit your usage limit for gpt-6-sol. Switch to another model now", 0, Kind.MODEL_LIMIT),
        ("Rate limit reached for gpt-5 in organization org-1 on tokens per min", 429, Kind.MODEL_LIMIT),
        ("You have exhausted your capacity on this model.", 429, Kind.MODEL_LIMIT),
        ("You've hit your Opus limit", 429, Kind.MODEL_LIMIT),
        ("Your workspace is out of credits. Add credits to continue.", 0, Kind.LIMIT),
        ("You hit your spend cap set in your workspace.", 0, Kind.LIMIT),
        ("You've hit your usage limit. Upgrade to Plus to continue using Codex", 0, Kind.LIMIT),
        ("To use Codex with your ChatGPT plan, upgrade to Plus", 0, Kind.LOGIN),
        ("This client is no longer supported for Gemini Code Assist for individuals.", 0, Kind.LOGIN),
        ("Error while reading the server response: unexpected EOF", 0, Kind.OVERLOAD),
        ("You don't have access to the model with the specified model ID.", 403, Kind.UNKNOWN_MODEL),
        ("Claude Opus is not available with the Claude Pro plan", 400, Kind.UNKNOWN_MODEL),
    ],
)
def test_a_refusal_is_laid_on_the_model_the_account_or_the_login(message, status, kind):
    assert classify(message, status) is kind


@pytest.mark.parametrize(
    ("words", "seconds"),
    [("retry in 1.5s.", 1.5), ("try again in 250ms", 0.25), ("will reset after 2h3m10s.", 7390),
     ("try again in 1 day, 2 hours and 3 minutes", 93780), ("try again later", None)],
)  # fmt: skip
def test_a_wait_is_read_in_any_unit(words, seconds):
    assert reported(f"Rate limit: {words}").retry_after == seconds


@pytest.mark.parametrize(
    ("words", "moment"),
    [
        ("Try again at 3:45 PM.", datetime(2027, 3, 4, 15, 45, 59)),
        ("or try again at 12:05 PM.", datetime(2027, 3, 4, 12, 5, 59)),
        ("or try again at Mar 22nd, 2027 12:05 AM.", datetime(2027, 3, 22, 0, 5, 59)),
        ("Try again at Feb 31st, 2027 1:00 AM.", None),
    ],
)
def test_codex_names_the_end_of_its_limit_in_local_time(words, moment):
    assert reset_time(words, NOON) == (moment and moment.timestamp())


@pytest.mark.parametrize(
    ("window", "kind"), [("seven_day_opus", Kind.MODEL_LIMIT), ("seven_day", Kind.LIMIT)]
)
def test_claude_says_which_limit_was_reached(window, kind):
    limit = {"status": "rejected", "resetsAt": 4e9, "rateLimitType": window}
    refusal = {"type": "result", "is_error": True, "api_error_status": 429, "result": "Rejected"}
    [trouble] = parse("claude", {"type": "rate_limit_event", "rate_limit_info": limit}, refusal, code=1)
    assert (trouble.kind, trouble.reset_at) == (kind, 4e9)


def test_claude_starts_afresh_when_a_conversation_belongs_to_another_login():
    said = "To continue on the current sign-in, add --allow-account-switch"
    [trouble] = parse("claude", {"type": "result", "is_error": True, "errors": [said]}, code=1)
    assert trouble.kind is Kind.CONVERSATION_LOST


def test_gemini_is_not_left_retrying_a_model_for_which_its_key_has_no_quota():
    parser = GeminiParser()
    parser.stderr(b"* Quota exceeded for metric: free_tier_requests, limit: 0, model: gemini-2.5-pro")
    [trouble] = parser.stderr(b"Attempt 2 failed with status 429. Retrying with backoff...")
    assert trouble.kind is Kind.UNKNOWN_MODEL and trouble.fatal

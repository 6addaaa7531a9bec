from datetime import UTC, datetime

import pytest

from bernstein.config.model import Price
from bernstein.core.agent_reports import Usage
from bernstein.runtime.prices import price, rates

THEN = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
USED = Usage(
    input_tokens=1_000_000, output_tokens=100_000, cache_read_tokens=2_000_000, cache_write_tokens=400_000
)


@pytest.mark.parametrize(
    "model",
    [
        "claude-sonnet-4-5",
        "Claude-Sonnet-4-5-20250929",
        "claude-sonnet-4-5[1m]",
        "anthropic/claude-sonnet-4-5",
        "openrouter/anthropic/claude-sonnet-4.5",
        "my-gateway/claude-sonnet-4-5",
    ],
)
def test_each_kind_of_token_has_its_own_price_and_totals_pay_no_long_context_surcharge(model):
    assert price(model, USED, {}, THEN) == pytest.approx(3 + 1.5 + 0.6 + 1.5)


@pytest.mark.parametrize("family", [("haiku", "sonnet", "opus"), ("flash-lite", "flash", "pro")])
def test_aliases_are_priced_in_the_order_of_their_tiers(family):
    weak, middle, strong = (price(model, USED, {}, THEN) for model in family)
    assert 0 < weak < middle < strong


@pytest.mark.parametrize(
    "model", ["us.anthropic.claude-sonnet-4-5-20250929-v1:0", "glm-4.6", "openai/gpt-5-mini"]
)
def test_other_sellers_names(model):
    assert price(model, USED, {}, THEN) > 0


@pytest.mark.parametrize("model", [None, "", "/", "made-up", "ollama_chat/deepseek-r1", "deepseek-r1:7b"])
def test_unknown_is_not_zero(model):
    assert price(model, USED, {}, THEN) is None


def test_a_session_that_reported_no_tokens_has_no_price_unless_its_model_is_free():
    assert price("sonnet", Usage(), {}, THEN) is None
    assert price("mine", Usage(), {"mine": Price(input=1, output=1)}, THEN) is None
    assert price("mine", Usage(), {"mine": Price(input=0, output=0)}, THEN) == 0


def test_the_users_prices_come_first_and_cached_tokens_default_to_the_input_price():
    mine = dict.fromkeys(("GPT-5", "sonnet", "qwen3:8b"), Price(input=1, output=2))
    for model in ("gpt-5", "openai/gpt-5-2025-08-07", "claude-sonnet-4-5-20250929", "ollama/qwen3:8b"):
        assert price(model, USED, mine, THEN) == pytest.approx(3.6)
    assert rates("gpt-5-mini", mine, THEN).input == 0.25
    assert rates("gpt-5-mini", mine, THEN, listed=False) is None

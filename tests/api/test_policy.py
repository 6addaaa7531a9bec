import pytest

from bernstein.config.model import Overrides, Settings
from bernstein.errors import InputError
from bernstein.plan.model import Task
from bernstein.runtime.preflight.agents import AvailableAgents

LOCAL = {"cli": "claude", "model": "mine", "base_url": "http://127.0.0.1:9"}
PRICES = {"cheap": {"input": 1, "output": 2}, "dear": {"input": 10, "output": 50}}


def settle(policy, environment=None, **settings):
    settings = Settings(**{"cli": "claude", "prices": PRICES, "model_policy": policy} | settings)
    available = AvailableAgents(settings, Overrides(), environment or {}, lambda name: f"/bin/{name}")
    available.settle([Task(id="a", title="a")])
    return available


@pytest.mark.parametrize(
    ("policy", "settings", "cause"),
    [
        ({"denied_providers": ["anthropic"]}, {}, "denied"),
        ({"denied_providers": ["openai"]}, {"cli": "aider", "model": "openrouter/openai/gpt-5"}, "denied"),
        ({"denied_providers": ["openai"]}, {"cli": "aider"}, "any provider"),
        ({"denied_providers": ["Antropic"]}, {}, "does not deny anthropic"),
        ({"denied_providers": ["open-ai"]}, {}, "does not deny openai"),
        ({"allowed_providers": ["google"]}, {}, "not among"),
        ({"allowed_providers": ["anthropic"]}, {"review": {"reviewers": [{"cli": "codex"}]}}, "not among"),
        ({"allowed_providers": ["anthropic"]}, {"fallback": [{"cli": "codex"}]}, "not among"),
        ({"local_only": True}, {}, "local_only"),
        ({"local_only": True}, {"cli": "ollama", "model": "big-cloud"}, "local_only"),
        ({"required_region": "eu"}, {}, "does not say where"),
        ({"required_region": "eu", "regions": {"anthropic": "us"}}, {}, "it is in us"),
        (
            {"required_region": "eu", "regions": {"anthropic": "eu"}},
            {"roles": {"backend": LOCAL}},
            "127.0.0.1",
        ),
        ({"max_output_usd": 10}, {"model": "dear"}, "above max_output_usd"),
        ({"max_output_usd": 10}, {"routing": {"mode": "off"}}, "not known"),
    ],
)
def test_it_fails_closed(policy, settings, cause):
    with pytest.raises(InputError, match=cause):
        settle(policy, **settings)


def test_what_complies_is_let_through():
    assert settle({"denied_providers": ["openrouter", "groq", "api.example.test", "mistralai", "mistral"]})
    assert settle({"local_only": True}, roles={"backend": LOCAL, "resolver": LOCAL})
    region = {"required_region": "EU", "regions": {"claude": "eu"}, "allow_cross_region_fallback": True}
    assert settle(region, fallback=[{"cli": "codex"}])
    available = settle({"max_input_usd": 5}, routing={"candidates": [{"model": "cheap"}, {"model": "dear"}]})
    assert [bool(it.removed) for it in available.candidates] == [False, True]


def test_a_model_chosen_in_the_clis_own_variable_is_a_pin():
    assert settle({}).candidates and not settle({}, {"ANTHROPIC_MODEL": "theirs"}).candidates

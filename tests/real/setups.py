"""How a user would point each agent at another endpoint: here, the mock model. Every key is made up."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

KEY = "made-up-key-for-tests"


@dataclass(frozen=True)
class Setup:
    model: str | None = "m1"
    base_url: str | None = "{url}/v1"
    environment: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, object] = field(default_factory=dict)
    """Under HOME. What is not a string is written as JSON."""

    def file_texts(self, url: str) -> dict[str, str]:
        return {
            name: (content if isinstance(content, str) else json.dumps(content)).replace("{url}", url)
            for name, content in self.files.items()
        }


_OPENAI = {"OPENAI_API_KEY": KEY}
_CLINE = {"provider": "openai-compatible", "apiKey": KEY, "model": "m1", "baseUrl": "{url}/v1"}
_NANOCODER = {"providers": [{"name": "mock", "baseUrl": "{url}/v1", "apiKey": KEY, "models": ["m1"]}]}
_VIBE = """
active_model = "m1"
providers = [{name = "mock", api_base = "{url}/v1", api_key_env_var = "MISTRAL_API_KEY"}]
models = [{name = "m1", provider = "mock", alias = "m1"}]
"""

SETUPS = {
    "claude": Setup(
        "sonnet", "{url}", {"ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    ),
    "codex": Setup(
        None,
        environment={"CODEX_API_KEY": KEY},
        files={".codex/config.toml": "analytics.enabled = false"},  # or it waits 5 s for that server
    ),
    "gemini": Setup(
        "gemini-2.5-pro",
        "{url}",
        {"GEMINI_API_KEY": KEY},
        {".gemini/settings.json": {"security": {"auth": {"selectedType": "gemini-api-key"}}}},
    ),
    "aider": Setup("gpt-4o", environment=_OPENAI),
    "opencode": Setup(environment={**_OPENAI, "OPENCODE_DISABLE_MODELS_FETCH": "1"}),
    "kilo": Setup(environment={**_OPENAI, "KILO_DISABLE_MODELS_FETCH": "1"}),
    "qwen": Setup(environment=_OPENAI),
    "copilot": Setup(environment={"COPILOT_PROVIDER_API_KEY": KEY, "COPILOT_OFFLINE": "true"}),
    "pi": Setup(
        "mock/m1",
        None,
        {"PI_OFFLINE": "1"},
        {
            ".pi/agent/models.json": {
                "providers": {
                    "mock": {
                        "baseUrl": "{url}/v1",
                        "api": "openai-completions",
                        "apiKey": KEY,
                        "models": [{"id": "m1"}],
                    }
                }
            }
        },
    ),
    "cline": Setup(
        None,
        None,
        files={
            ".cline/data/settings/providers.json": {
                "version": 1,
                "lastUsedProvider": "openai-compatible",
                "providers": {
                    "openai-compatible": {
                        "settings": _CLINE,
                        "updatedAt": "2026-01-01T00:00:00.000Z",
                        "tokenSource": "manual",
                    }
                },
            }
        },
    ),
    "continue": Setup(
        None,
        None,
        files={
            ".continue/config.yaml": {
                "name": "mock",
                "version": "1.0.0",
                "schema": "v1",
                "models": [
                    {
                        "name": "m1",
                        "provider": "openai",
                        "model": "m1",
                        "apiKey": KEY,
                        "apiBase": "{url}/v1",
                        "defaultCompletionOptions": {"contextLength": 500000},
                    }
                ],
            }
        },
    ),
    "droid": Setup(
        "custom:m1",
        None,
        files={
            ".factory/settings.json": {
                "customModels": [
                    {
                        "model": "m1",
                        "baseUrl": "{url}/v1",
                        "apiKey": KEY,
                        "provider": "generic-chat-completion-api",
                    }
                ]
            }
        },
    ),
    "mini-swe-agent": Setup("gpt-4o", environment=_OPENAI),
    "crush": Setup(
        "mock/m1",
        None,
        {"CRUSH_DISABLE_PROVIDER_AUTO_UPDATE": "1"},
        {
            ".config/crush/crush.json": {
                "providers": {
                    "mock": {
                        "type": "openai-compat",
                        "base_url": "{url}/v1",
                        "api_key": KEY,
                        "models": [
                            {"id": "m1", "name": "m1", "context_window": 200000, "default_max_tokens": 4000}
                        ],
                    }
                }
            }
        },
    ),
    "gptme": Setup("local/m1", None, {**_OPENAI, "OPENAI_BASE_URL": "{url}/v1", "GPTME_TOOL_FORMAT": "tool"}),
    "openhands": Setup(
        None, None, {"LLM_API_KEY": KEY, "LLM_BASE_URL": "{url}/v1", "LLM_MODEL": "openai/gpt-4o"}
    ),
    "hermes": Setup(
        "m1",
        None,
        _OPENAI,
        {".hermes/config.yaml": {"model": {"provider": "custom", "base_url": "{url}/v1"}}},
    ),
    "vibe": Setup(None, None, {"MISTRAL_API_KEY": KEY}, {".vibe/config.toml": _VIBE}),
    "nanocoder": Setup("m1", None, files={".config/nanocoder/agents.config.json": {"nanocoder": _NANOCODER}}),
    "openai-agents": Setup(environment=_OPENAI),
    "openai": Setup(environment=_OPENAI),
    "ollama": Setup(),
    "acp:generic": Setup(None, None),
}
SETUPS |= {f"acp:{name}": SETUPS[name] for name in ("gemini", "opencode")}

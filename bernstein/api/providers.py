"""Which variables a provider's key goes by."""

import re

from bernstein.adapters.registry import Registry
from bernstein.config.model import Settings
from bernstein.errors import InputError
from bernstein.redaction import is_secret_name

PROVIDERS = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY", "CODEX_API_KEY"),
    "google": ("GEMINI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "mistral": ("MISTRAL_API_KEY",),
    "groq": ("GROQ_API_KEY",),
    "xai": ("XAI_API_KEY",),
}


def key_variables(name: str) -> tuple[str, ...]:
    """`name` is a provider, an agent, or a variable such as `api_key_env` names."""
    if name.lower() in PROVIDERS:
        return PROVIDERS[name.lower()]
    # Only a name that sounds secret has its value redacted.
    if re.fullmatch(r"[A-Z_][A-Z0-9_]{0,99}", name) and is_secret_name(name):
        return (name,)
    try:
        variable = Registry(Settings()).get(name).profile.key_variable
    except InputError:
        variable = None
    if variable:
        return (variable,)
    # The name is not repeated, since it may be a key that was given by mistake.
    raise InputError(
        f"That is not a provider that takes a key. Name one of {', '.join(PROVIDERS)}, "
        "an agent that has a key of its own, or a variable such as MY_API_KEY."
    )


def provider_of(variable: str) -> str:
    """What to call it in `bernstein connect`."""
    return next((name for name, variables in PROVIDERS.items() if variable in variables), variable)

"""What tokens cost, for the CLIs that do not say. The user's prices come first, then genai-prices' bundled ones."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from bernstein.config.model import Price
from bernstein.core.agent_reports import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

# An alias stands for the latest version of its family that has a price.
_FAMILIES = {
    **{name: rf"claude-{name}-(\d(?:-\d)?)" for name in ("haiku", "sonnet", "opus")},
    **{name: rf"gemini-(\d(?:\.\d)?)-{name}(?:-preview)?" for name in ("flash-lite", "flash", "pro")},
}
# A model on the user's own machine does not cost what its maker charges for it. `:7b` is an Ollama tag.
_SELF_HOSTED = re.compile(
    r"(ollama|lm_?studio|llama[._-]?cpp|(hosted_)?vllm|local)[\w-]*/|.*:(latest|[\dx.]+b\b.*)$"
)


def price(model: str | None, usage: Usage, overrides: Mapping[str, Price], at: float) -> float | None:
    return cost_at(rates(model, overrides, at, listed=usage.tokens > 0), usage)


def cost_at(rate: Price | None, usage: Usage) -> float | None:
    """Dollars for the tokens. None is unknown: there is no price, or no tokens were reported."""
    if rate is None or (not usage.tokens and (rate.input or rate.output)):
        return None
    millionths = (
        usage.input_tokens * rate.input
        + usage.output_tokens * rate.output
        + usage.cache_read_tokens * (rate.input if rate.cache_read is None else rate.cache_read)
        + usage.cache_write_tokens * (rate.input if rate.cache_write is None else rate.cache_write)
    )
    return round(millionths / 1e6, 9)


def rates(
    model: str | None, overrides: Mapping[str, Price], at: float, *, listed: bool = True
) -> Price | None:
    """`listed=False` leaves out the bundled prices."""
    if not model:
        return None
    given = model.strip().lower()
    name = re.sub(r"\[\w+\]$", "", given)  # As in `sonnet[1m]`.
    users = {key.lower(): rate for key, rate in overrides.items()}
    for spelling in (given, *_without_prefixes(name)):
        for key in (spelling, re.sub(r"[-@]\d{4}-?\d\d-?\d\d$", "", spelling)):
            if key in users:
                return users[key]
    for alias in ("haiku", "sonnet", "opus"):
        if alias in users and "claude" in name and alias in name:
            return users[alias]
    found = _listed(name) if listed and not _SELF_HOSTED.match(name) else None
    return _base_rates(found, at) if found else None


def _without_prefixes(name: str) -> Iterator[str]:
    parts = name.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _listed(name: str) -> "ModelInfo | None":
    # Not `calc_price`, whose data an embedding program may have replaced with a download.
    from genai_prices.data import providers
    from genai_prices.data_snapshot import find_provider_by_id

    for spelling in _without_prefixes(name):
        prefix, _, rest = spelling.partition("/")
        seller = find_provider_by_id(providers, prefix) if rest else None
        if seller and (found := seller.find_model(rest, all_providers=providers)):
            return found
    bare = name.rpartition("/")[2]
    if bare in _FAMILIES:
        return _latest(_FAMILIES[bare], providers)
    makers = [it for it in providers if it.model_match and it.model_match.is_match(bare)]
    # Z.ai sells GLM abroad, and `us.anthropic.…` is a name on Bedrock.
    makers += [it for it in providers if it.id == "zai" or (it.id == "aws" and "anthropic." in bare)]
    return next(filter(None, (it.find_model(bare, all_providers=providers) for it in makers)), None)


def _latest(pattern: str, providers: "list[Provider]") -> "ModelInfo | None":
    versions = {
        found[1]: model
        for provider in providers
        if provider.id in ("anthropic", "google")
        for model in provider.models
        if (found := re.fullmatch(pattern, model.id))
        and (provider.id == "anthropic") == ("claude" in model.id)
    }
    return versions[max(versions)] if versions else None


def _base_rates(model: "ModelInfo", at: float) -> Price | None:
    """Long-context surcharges go by the size of one request, which a session's totals do not tell."""
    listed = vars(model.get_prices(datetime.fromtimestamp(at, UTC)))
    found = {
        kind: float(getattr(rate, "base", rate))
        for kind in ("input", "output", "cache_read", "cache_write")
        if (rate := listed.get(f"{kind}_mtok")) is not None
    }
    return Price.model_validate(found) if "input" in found and "output" in found else None

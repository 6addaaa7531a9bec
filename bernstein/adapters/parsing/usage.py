"""Arithmetic that turns a CLI's way of counting into ours."""

from bernstein.adapters.parsing.fields import Fields
from bernstein.core.agent_reports import Usage


def from_inclusive(prompt: int, output: int, cache_read: int = 0, cache_write: int = 0) -> Usage:
    """From a count of input tokens that includes the cached ones."""
    return Usage(max(0, prompt - cache_read - cache_write), output, cache_read, cache_write)


def from_chat_completion(usage: Fields) -> Usage:
    """From the `usage` of a reply in OpenAI's format."""
    cached = usage["prompt_tokens_details"]["cached_tokens"].count
    return from_inclusive(usage["prompt_tokens"].count, usage["completion_tokens"].count, cached)


def from_acp(reply: Fields) -> Usage:
    """Agents differ on whether input includes the cache, and output the thinking. The total tells."""
    if gemini := reply["_meta"]["quota"]["token_count"]:
        return Usage(gemini["input_tokens"].count, gemini["output_tokens"].count)
    names = ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens", "thoughtTokens")
    prompt, output, read, written, thought = (reply["usage"][name].count for name in names)
    total = reply["usage"]["totalTokens"].count
    if total - prompt - output in (thought, thought + read + written):
        output += thought
    counts = (prompt, output, read, written)
    return from_inclusive(*counts) if total < sum(counts) else Usage(*counts)


def since(total: Usage, earlier: Usage) -> Usage:
    """The tokens that a conversation's running total has gained. One that fell has started again."""
    gains = (
        total.input_tokens - earlier.input_tokens,
        total.output_tokens - earlier.output_tokens,
        total.cache_read_tokens - earlier.cache_read_tokens,
        total.cache_write_tokens - earlier.cache_write_tokens,
    )
    return total if min(gains) < 0 else Usage(*gains)

"""Arithmetic that turns a CLI's way of counting into ours."""

from bernstein.core.usage import Usage


def from_inclusive(prompt: int, output: int, cache_read: int = 0, cache_write: int = 0) -> Usage:
    """From a count of input tokens that includes the cached ones."""
    return Usage(max(0, prompt - cache_read - cache_write), output, cache_read, cache_write)


def since(total: Usage, earlier: Usage) -> Usage:
    """The tokens that a conversation's running total has gained. One that fell has started again."""
    gains = (
        total.input_tokens - earlier.input_tokens,
        total.output_tokens - earlier.output_tokens,
        total.cache_read_tokens - earlier.cache_read_tokens,
        total.cache_write_tokens - earlier.cache_write_tokens,
    )
    return total if min(gains) < 0 else Usage(*gains)

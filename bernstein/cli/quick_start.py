"""What makes the command start sooner. It changes the whole process, so nothing below `cli` may do it."""

import atexit
import contextlib
import gc
import marshal
import os
import sys
from importlib.util import cache_from_source
from types import CodeType
from typing import Any


def prepare() -> None:
    # Imports make many objects and no garbage. Collecting during them, and at exit, is a fifth of a short run.
    gc.set_threshold(50_000, 10, 10)
    atexit.register(gc.freeze)
    _cache_generated_methods(f"{cache_from_source(__file__)}.dataclasses")


def _cache_generated_methods(path: str) -> None:
    """`dataclasses` compiles every class's methods anew at each start, which is a quarter of ours.

    Their bytecode is kept beside the package's own, by source text. If the module stops calling `exec`, or the
    file cannot be read or written, only the saving is lost.
    """
    import dataclasses

    known: dict[str, CodeType] = {}
    with contextlib.suppress(OSError, ValueError, EOFError, TypeError), open(path, "rb") as file:
        known = marshal.loads(file.read())
    count = len(known)

    def run(source: str, *scopes: dict[str, Any]) -> None:
        if source not in known:
            known[source] = compile(source, "<string>", "exec", dont_inherit=True)
        exec(known[source], *scopes)

    def save() -> None:
        if len(known) > count and not sys.dont_write_bytecode:
            with contextlib.suppress(OSError):
                with open(draft := f"{path}.{os.getpid()}", "wb") as file:
                    marshal.dump(known, file)
                os.replace(draft, path)

    vars(dataclasses)["exec"] = run
    atexit.register(save)

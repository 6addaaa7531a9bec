"""How a command ends when it cannot go on: one clear message, and the exit code that scripts expect."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bernstein.cli.text import say
from bernstein.errors import BernsteinError, DiskFull


@contextmanager
def explained() -> Iterator[None]:
    try:
        try:
            yield
        except BaseExceptionGroup as group:
            error: BaseException = group
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            raise error from None
    except BernsteinError as error:
        say(f"error: {error}", error=True)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        from bernstein.journal.disk import means_disk_full

        say(f"error: {DiskFull() if means_disk_full(error) else error}", error=True)
        sys.exit(1)

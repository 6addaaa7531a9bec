"""Collects what is wrong with one document, so that the user hears all of it at once."""

from bernstein.errors import InputError, Problem

MOST_PROBLEMS = 1000


class BadValue(ValueError):
    """One value cannot be read. Whoever knows its line turns this into a problem."""

    def __init__(self, cause: str, fix: str | None = None) -> None:
        super().__init__(f"{cause} {fix}" if fix else cause)
        self.cause = cause
        self.fix = fix


class Problems:
    """The errors and warnings of one file."""

    def __init__(self, file: str | None) -> None:
        self.file = file
        self.errors: list[Problem] = []
        self._warnings: dict[str, tuple[Problem, set[int]]] = {}
        self._skipped: dict[str, Problem] = {}
        self.unknown_keys: dict[tuple[object, str], tuple[bool, str | None]] = {}
        """By section and key: whether it is an error, and its fix. Working that out is slow."""

    def error(self, line: int | None, cause: str, fix: str | None = None) -> None:
        if len(self.errors) >= MOST_PROBLEMS:
            self.errors.append(Problem("Reading stopped here.", self.file, line, "Mend the problems above."))
            raise self.failure()
        self.errors.append(Problem(cause, self.file, line, fix))

    def warn(self, line: int, cause: str, fix: str | None = None) -> None:
        self._warnings.setdefault(cause, (Problem(cause, self.file, line, fix), set()))[1].add(line)

    def skip(self, line: int, cause: str, fix: str | None = None) -> None:
        """Warns of text that was not understood. It is shown with errors too, as it often explains them."""
        self.warn(line, cause, fix)
        self._skipped.setdefault(cause, self._warnings[cause][0])

    def fatal(self, line: int | None, cause: str, fix: str | None = None) -> InputError:
        """The error to raise when reading cannot go on. It carries the earlier problems too."""
        self.error(line, cause, fix)
        return self.failure()

    def failure(self) -> InputError:
        # An aliased value is read once per use, and would repeat its problems.
        problems = dict.fromkeys([*self.errors, *self._skipped.values()])
        return InputError(sorted(problems, key=lambda problem: problem.line or 0))

    def raise_errors(self) -> None:
        if self.errors:
            raise self.failure()

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each warning once, however many lines it applies to."""
        return tuple(
            str(problem) + (f" (On {len(lines):,} lines.)" if len(lines) > 1 else "")
            for problem, lines in sorted(self._warnings.values(), key=lambda entry: entry[0].line or 0)
        )


def quote(text: str) -> str:
    """The user's text as a message shows it: short, and with nothing that a terminal would act on."""
    return repr(text if len(text) <= 80 else text[:77] + "...")

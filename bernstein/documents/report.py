"""Collects what is wrong with one document, so that the user hears all of it at once."""

from bernstein.errors import InputError, Problem


class Misread(ValueError):
    """One value cannot be read. Whoever knows its line turns this into a problem."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause} {fix}")
        self.cause = cause
        self.fix = fix


class Report:
    def __init__(self, file: str | None) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self._warnings: dict[tuple[str, str | None], set[int]] = {}

    def error(self, line: int | None, cause: str, fix: str | None = None) -> None:
        self.problems.append(Problem(cause, self.file, line, fix))

    def warn(self, line: int | None, cause: str, fix: str | None = None) -> None:
        self._warnings.setdefault((cause, fix), set()).add(line or 0)

    def fatal(self, line: int | None, cause: str, fix: str | None = None) -> InputError:
        """The error to raise when reading cannot go on. It carries the earlier problems too."""
        self.error(line, cause, fix)
        return self.failure()

    def failure(self) -> InputError:
        # An aliased value is read once per use, and would repeat its problems.
        return InputError(sorted(dict.fromkeys(self.problems), key=lambda problem: problem.line or 0))

    def promote_warnings(self) -> None:
        for (cause, fix), lines in self._warnings.items():
            self.error(min(lines) or None, cause, fix)

    def raise_problems(self) -> None:
        if self.problems:
            raise self.failure()

    @property
    def warning_count(self) -> int:
        return len(self._warnings)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each warning once, at its first line."""
        found = sorted(self._warnings.items(), key=lambda item: min(item[1]))
        return tuple(
            str(Problem(cause, self.file, min(lines), fix))
            + (f" (Also on {len(lines) - 1} more of its lines.)" if len(lines) > 1 else "")
            for (cause, fix), lines in found
        )


def quote(text: str) -> str:
    """The user's text as a message shows it: short, and with nothing that a terminal would act on."""
    return repr(text if len(text) <= 80 else text[:77] + "...")

"""A supervisor's failures. Each names the child and has the child's own error as its `__cause__`."""

from bernstein_actors import Exit


class ChildFailure(Exception):
    def __init__(self, name: str, what: str, exit: Exit) -> None:
        error = exit.error
        if error is None:
            detail = f"its exit was {exit.reason}"
        elif isinstance(error, ChildFailure):
            detail = str(error)
        else:
            detail = f"{type(error).__name__}: {error}"
        super().__init__(f"{name} {what}: {detail}")
        self.name = name
        self.__cause__ = error


class StartFailed(ChildFailure):
    def __init__(self, name: str, exit: Exit) -> None:
        super().__init__(name, "could not start", exit)


class TooManyRestarts(ChildFailure):
    def __init__(self, name: str, exit: Exit) -> None:
        super().__init__(name, "needed too many restarts", exit)

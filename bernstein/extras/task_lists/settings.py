"""What is written back to a task list."""

from typing import ClassVar

from bernstein.config.fields import Model


class TaskListSettings(Model):
    recorded: ClassVar[bool] = True

    mark_done: bool = True
    """The commit that lands a task also marks it as done in its list, if that is committed."""

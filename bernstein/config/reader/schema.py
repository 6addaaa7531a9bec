"""What the models of plans and settings share."""

import ast
import inspect
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel, ConfigDict

Effort = Literal["low", "normal", "medium", "high", "max"]


class Model(BaseModel):
    """The one spelling of something a user wrote. Readers map every other spelling onto it."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """Each field's docstring. Pydantic would read them from the source at every start, which is slow."""
    found = {}
    for ancestor in reversed(model.__mro__):
        if issubclass(ancestor, Model):
            (definition,) = ast.parse(inspect.getsource(ancestor)).body
            for pair in pairwise(getattr(definition, "body", ())):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
    return found

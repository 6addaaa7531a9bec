"""What the models of plans and settings share."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Effort = Literal["low", "normal", "medium", "high", "max"]


class Model(BaseModel):
    """The one spelling of something a user wrote. Readers map every other spelling onto it."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, use_attribute_docstrings=True)

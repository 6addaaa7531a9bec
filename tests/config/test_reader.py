from enum import Enum
from typing import Literal

import jsonschema
import pytest
import yaml
from pydantic import BaseModel, Field, HttpUrl, SecretStr, model_validator

from bernstein.config.fields import Budget, Duration, Model, RepoPath
from bernstein.config.reader.models import ModelReader
from bernstein.config.reader.parse import parse
from bernstein.config.reader.problems import Problems
from bernstein.config.reader.schema import json_schema
from bernstein.config.reader.syntax import FileSyntax, refused
from bernstein.errors import InputError


class Inner(Model):
    low: int = 0
    high: int = 9

    @model_validator(mode="after")
    def in_order(self):
        if self.low > self.high:
            raise ValueError("low is above high")
        return self


class Outer(Model):
    note: str = ""
    mode: Literal["read-only", "full"] = "full"
    quiet: bool = False
    daily_budget: Budget | None = Field(5, ge=0)
    wait_s: Duration = Field(1, gt=0)
    skip_paths: tuple[RepoPath, ...] = ()
    remarks: tuple[str, ...] = ()
    ranges: dict[str, Inner] = Field(default_factory=dict)


class Colour(Enum):
    RED = "red"


class Foreign(BaseModel):
    """Written with pydantic's own types, by somebody who knows nothing of ours."""

    token: SecretStr | None = None
    site: HttpUrl | None = None
    colour: Colour | None = None
    sender: str = Field("", alias="from")
    ports: list[int | Literal["any"]] = []
    budget: float = 0
    inner: "Foreign | None" = None


def load(text, model=Outer):
    problems = Problems("f")
    reader = ModelReader(model, FileSyntax(unsupported={"quiet": refused(), "loud": refused()}))
    value = reader.read(parse(text, problems), problems)
    problems.raise_errors()
    return value


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("note: 1.10", {"note": "1.10"}),
        ("Mode: Read Only", {"mode": "read-only"}),
        ("quiet: On", {"quiet": True}),
        ("dailyBudget: $1,000", {"daily_budget": 1000}),
        ("daily-budget: 0", {"daily_budget": None}),
        ("wait_s: 2m", {"wait_s": 120}),
        ("skip_paths: a, b", {"skip_paths": ("a", "b")}),
        ("skip_paths: 'src/*.{js,ts}'", {"skip_paths": ("src/*.{js,ts}",)}),
        ("remarks: short, plain", {"remarks": ("short, plain",)}),
        ("ranges: {Mine: {low: '2'}}", {"ranges": {"Mine": Inner(low=2)}}),
        ("note:\nmode: ''\nquiet: null\nremarks: [~]\nloud: off", {}),
    ],
)
def test_its_type_decides_how_a_field_is_read(text, fields):
    assert load(text) == Outer(**fields)


def test_every_problem_comes_at_once_with_its_line():
    with pytest.raises(InputError) as caught:
        load("mode: ful\nwait_s: 0\nnote: [a]\nranges:\n  a: {low: 10}\nloud: yes\nquite: yes")
    assert [problem.line for problem in caught.value.problems] == [1, 2, 3, 5, 6, 7]
    assert "low is above high" in str(caught.value) and "Did you mean 'quiet'?" in str(caught.value)


def test_a_name_decides_nothing():
    with pytest.raises(InputError, match=r"f:1: budget: '\$5' is not a number"):
        load("budget: $5", Foreign)


def test_pydantics_own_types_are_read_and_described():
    text = "token: a\nsite: https://a.test/\ncolour: red\nfrom: me\nports: [80, any]\ninner: {budget: 2}"

    read = load(text, Foreign)

    assert read == Foreign.model_validate(yaml.safe_load(text))
    jsonschema.validate(yaml.safe_load(text), json_schema("Foreign", ModelReader(Foreign, FileSyntax())))


def test_pydantics_errors_are_taken_back_to_their_lines():
    with pytest.raises(InputError) as caught:
        load("token: a\nsite: nowhere\ncolour: blue\nports:\n- 80\n- all", Foreign)
    assert sorted({problem.line for problem in caught.value.problems}) == [2, 3, 6]

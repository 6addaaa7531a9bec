"""The JSON Schema of a document, for editors. It allows the short forms that the reader does."""

import ast
import inspect
import re
import textwrap
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, get_origin

from pydantic import BaseModel, PydanticUserError, TypeAdapter

from bernstein.config.reader.models import ModelReader, ValueReader

JsonSchema = dict[str, Any]


def json_schema(title: str, reader: ModelReader) -> JsonSchema:
    shared = _Definitions()
    top = {"$schema": "http://json-schema.org/draft-07/schema#", "title": title} | _of_model(reader, shared)
    return top | {"definitions": shared.schemas}


class _Definitions:
    """Each section is described once, however many keys lead to it."""

    def __init__(self) -> None:
        self.schemas: dict[str, JsonSchema] = {}
        self._names: dict[object, str] = {}

    def reference(self, reader: ModelReader) -> JsonSchema:
        key = (reader.model, *reader.names, *reader.syntax.other_keys, *reader.syntax.unsupported)
        if key not in self._names:
            name = re.sub(r"\W", "_", reader.model.__name__, flags=re.ASCII)
            while name in self._names.values():
                name += "_"
            self._names[key] = name  # First, since a model may hold itself.
            self.schemas[name] = _of_model(reader, self)
        return {"$ref": f"#/definitions/{self._names[key]}"}


def _of_model(reader: ModelReader, shared: _Definitions) -> JsonSchema:
    described = descriptions(reader)
    properties = {name: _or_null(_of_value(it, shared)) for name, it in reader.readers.items()}
    for name in properties.keys() & reader.fields.keys():
        info = reader.fields[name]
        if description := described.get(name):
            properties[name]["description"] = description
        if isinstance(info.default, str | int | float):
            properties[name]["default"] = info.default
    for alias, name in reader.names.items():
        # What holds further keys is spelled out, so that an editor completes those under `completion_signals`.
        inner = reader.readers.get(name)
        shape = properties[name] if inner and (inner.item or inner).model else {}
        properties.setdefault(alias, shape | {"description": f"Another spelling of `{name}`."})
    for key in reader.syntax.other_keys:
        properties.setdefault(key, {})
    for key, unsupported in reader.syntax.unsupported.items():
        properties.setdefault(key, {"deprecated": True, "description": unsupported.advice})
    return {
        "type": "object",
        "properties": properties,
        "patternProperties": {r"^(x-|\.|\$)": {}},
        "additionalProperties": False,
    }


def _of_value(reader: ValueReader, shared: _Definitions) -> JsonSchema:
    if reader.model:
        forms = [shared.reference(reader.model)]
    elif reader.item and get_origin(reader.type) is dict:
        forms = [{"type": "object", "additionalProperties": _or_null(_of_value(reader.item, shared))}]
    elif reader.item:
        item, most = _of_value(reader.item, shared), reader.limits("max_length").get("max_length")
        forms = [{"type": "array", "items": item} | ({"maxItems": most} if most else {}), item]
    else:
        forms = [_of_scalar(reader)]
    if reader.syntax.short_forms:
        forms.append({"type": list(reader.syntax.short_forms)})
    return {"anyOf": forms} if len(forms) > 1 else forms[0]


def _of_scalar(reader: ValueReader) -> JsonSchema:
    annotation: Any = Annotated[reader.type, None, *reader.marks]
    try:
        schema = TypeAdapter(annotation).json_schema()
    except PydanticUserError:
        return {}
    if reader.parser:
        return {key: it for key, it in schema.items() if key != "type"} | reader.parser.json_schema
    return {} if "$defs" in schema else schema


def _or_null(schema: JsonSchema) -> JsonSchema:
    return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]} if schema else {}


def descriptions(reader: ModelReader) -> dict[str, str]:
    """What each key means."""
    return _docstrings(reader.model) | {
        key: it.description for key, it in reader.fields.items() if it.description
    }


@cache
def _docstrings(model: type[BaseModel]) -> dict[str, str]:
    """Of each field. Pydantic would read them from the source at every start, which is slow."""
    found = {}
    for ancestor in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        with suppress(OSError):  # A model that was made at run time has no source.
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(ancestor))).body
            for pair in pairwise(getattr(definition, "body", ())):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
    return found

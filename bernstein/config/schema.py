"""The JSON Schema of bernstein.yaml, for editors."""

from bernstein.config.reader.records import document_schema
from bernstein.config.reader.shapes import JsonSchema
from bernstein.config.spellings.sections import SETTINGS


def config_schema() -> JsonSchema:
    schema = document_schema("Bernstein settings", SETTINGS)
    hooks = schema["properties"]["hooks"]["anyOf"]
    hooks.append({"type": "object", "description": "Each event, with its command or commands."})
    return schema

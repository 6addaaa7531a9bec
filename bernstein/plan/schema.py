"""The JSON Schema of a plan file, for editors."""

from bernstein.config.reader.records import document_schema
from bernstein.config.reader.shapes import JsonSchema
from bernstein.plan.spellings import PLAN


def plan_schema() -> JsonSchema:
    return document_schema("Bernstein plan", PLAN)

"""The JSON Schema of a plan file, for editors."""

from bernstein.documents.records import document_schema
from bernstein.documents.shapes import JsonSchema
from bernstein.plan.spellings import PLAN


def plan_schema() -> JsonSchema:
    return document_schema("Bernstein plan", PLAN)

"""Receipts and evidence."""

from bernstein.documents.schema import Model


class Audit(Model):
    pass

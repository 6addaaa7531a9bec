"""Views of the journal that prove something: replay, receipts, evidence and lineage."""

"""The one set of operations and the one read model, for every front end and for embedders alike."""

"""What a tracker from another package implements. The built-in ones are in `extras/forges/`."""

"""The actors, one to a file, and the tree that joins them (`tree.py`)."""

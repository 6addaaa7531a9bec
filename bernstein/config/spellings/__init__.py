"""The ways that settings may be written, and how each becomes what `config/model.py` describes."""

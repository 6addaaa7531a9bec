"""Names that can be known without loading the rest."""

NAME = "secrets"
"""Of the settings' section, and of what is kept with a job."""
LEASES = ".sdd/runtime/leases"

"""Apart, because every run looks for this file and few read it."""

MANIFEST = "bernstein.team.json"

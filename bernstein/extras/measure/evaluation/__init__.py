"""Scoring a configuration on coding tasks, and the router on recorded outcomes."""

"""Getting a repository and a machine ready, and keeping them so."""

"""The one door, for the command line and for embedders alike."""

"""What is checked before a run spends money."""

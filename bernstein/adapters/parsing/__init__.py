"""What parsers share: tolerant JSON, bounded tails, and the classification of errors."""

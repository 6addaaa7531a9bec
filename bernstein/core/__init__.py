"""The run's logic. No I/O, clock or randomness: a fact and its time go in, and events come out."""

"""The run's logic. No I/O, clock or randomness: an input and its time go in, and events come out."""

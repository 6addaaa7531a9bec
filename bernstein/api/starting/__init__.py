"""Everything between a plan or a goal and its run's first record."""

"""Small programs that run as agents, for work that needs I/O or a two-way channel."""

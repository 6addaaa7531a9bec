"""What runs in `bernstein worker`."""

"""Where agents and gates run when a worktree alone is not enough."""

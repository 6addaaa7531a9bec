"""What reaches a prompt beyond the task itself: lessons, facts, skills and earlier attempts."""

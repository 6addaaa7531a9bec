"""Each workspace's own installed packages, true to its commit's manifests and lock files."""

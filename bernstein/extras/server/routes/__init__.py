"""One file for each group of routes. They translate, and leave every decision to the orchestrator."""

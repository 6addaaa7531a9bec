"""What runs beside the orchestrator: the check before a run, and a bridge for each job."""

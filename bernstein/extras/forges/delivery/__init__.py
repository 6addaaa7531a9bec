"""From a ticket to a pull request and on to green CI, as a client of the orchestrator."""

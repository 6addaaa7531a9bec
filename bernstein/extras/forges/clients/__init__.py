"""One client for each forge and tracker."""

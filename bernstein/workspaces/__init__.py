"""The folders in which agents and gates work. They share nothing that can be written."""

"""The only code that writes the record, and the `.sdd/` folder around it."""

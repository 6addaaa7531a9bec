"""The only code that starts or signals processes."""

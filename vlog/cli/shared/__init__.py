"""Options and output that many commands use."""

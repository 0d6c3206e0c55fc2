"""The commands that get calls into a log."""

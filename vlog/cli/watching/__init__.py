"""The commands that let others watch a log."""

"""The commands that make and check evidence."""

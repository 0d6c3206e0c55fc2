"""The commands that set a log up and keep it running."""

"""Commits, and the only code that signs with a log's key."""

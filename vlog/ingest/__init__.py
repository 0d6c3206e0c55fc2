"""Turning other systems' records into entries."""

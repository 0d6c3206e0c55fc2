"""Coding agents' hook events as entries: a dialect for each agent says what an event means, and `spooling` does it."""

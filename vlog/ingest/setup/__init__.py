"""Putting vlog into a coding agent's settings, and taking it out. Each agent's module plans; the caller writes."""

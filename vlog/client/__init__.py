"""Talking to a vlog server."""

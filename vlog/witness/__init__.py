"""Checking a log from outside: the witness, which cosigns, and the monitor, which raises the alarm."""

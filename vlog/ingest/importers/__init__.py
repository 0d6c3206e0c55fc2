"""Importing navra's and Claw's records."""

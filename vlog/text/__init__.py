"""Text as people and other programs write and read it: JSON, times, CSV and terminal output. Pure."""

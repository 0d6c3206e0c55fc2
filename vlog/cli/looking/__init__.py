"""The commands that show what agents did."""

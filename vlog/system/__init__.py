"""The machine: durable files, the clock, small state files, listening and retrying."""

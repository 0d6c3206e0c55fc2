"""The full audit. Nothing here can commit or sign."""

"""Turning what a sender wrote into a batch that is ready to commit. It needs no store and no key."""

"""Checking proofs, bundles, evidence and whole logs. With `entry` and `tlog` it is all that a verifier trusts. Pure."""

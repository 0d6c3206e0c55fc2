"""One log in a folder: its commit, its queries and proofs, and its audit."""

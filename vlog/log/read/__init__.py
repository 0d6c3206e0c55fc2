"""Listings, views, proofs and exports. Nothing here can commit or sign."""

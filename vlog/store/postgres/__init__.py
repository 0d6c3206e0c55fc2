"""The store for many nodes: PostgreSQL."""

"""HTTP requests to parties that are not trusted."""

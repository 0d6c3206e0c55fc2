"""A log's keys: those that sign, and the secrets derived from them."""

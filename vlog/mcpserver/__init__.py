"""A log as a read-only MCP server."""

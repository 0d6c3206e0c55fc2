"""A proxy that records what passes between an MCP client and server."""

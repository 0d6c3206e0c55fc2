"""Transparency-log formats and mathematics (RFC 6962, C2SP). Pure, and knows nothing of entries."""

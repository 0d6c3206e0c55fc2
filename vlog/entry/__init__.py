"""The entry: its fields, chain link, parts and leaf, and how senders write it. Pure."""

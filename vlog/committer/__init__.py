"""A server's second process, which alone commits and signs, and the front process's link to it."""

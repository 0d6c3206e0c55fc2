"""What a log offers, here or behind a server: its protocols, filters, answers and their JSON. Pure."""

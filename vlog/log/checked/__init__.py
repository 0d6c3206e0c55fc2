"""What the database holds, checked against a trusted root: rows, log events and the tip."""

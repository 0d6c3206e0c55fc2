"""Work on a whole log: backup, move, successor, retention and cosigning."""

"""What a log knows of itself, from its database and from the files and witnesses beside it."""

"""Finding personal data and secrets, and replacing them."""

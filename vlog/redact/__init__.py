"""Finding personal data and secrets, and replacing them."""

FAILED = "[redacted by PII filter]"
"""What stands for text that could not be redacted. It is here so that naming it compiles no rule."""

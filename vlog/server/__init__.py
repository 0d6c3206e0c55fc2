"""The HTTP API. specs/api.md and specs/openapi.yaml describe it."""

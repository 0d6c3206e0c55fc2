"""OpenTelemetry requests as entries."""

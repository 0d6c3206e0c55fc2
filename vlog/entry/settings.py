"""A log's settings. Each change is a log event."""

from vlog.errors import InputError

DEFAULTS = {"redact": "off"}
_REDACT = {"off": "off", "false": "off", "no": "off", "on": "on", "true": "on", "yes": "on", "names": "names"}


def parse_setting(name: str, value: str) -> str:
    """The value as it is stored."""
    value = value.strip().lower()
    if name == "redact":
        if value not in _REDACT:
            raise InputError("redact is off, on, or names (on, and people's names too)")
        return _REDACT[value]
    raise InputError(f"no setting is called {name[:40]!r}; the settings are {', '.join(DEFAULTS)}")

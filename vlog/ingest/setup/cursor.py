"""Cursor, from its documents."""

from vlog.ingest.setup.files import PlannedFile
from vlog.ingest.setup.plans import (
    Plan,
    Wanted,
    home_folder,
    refuse_twice,
    system_folder,
    vlog_commands,
    with_hooks,
)

_EVENTS = ("sessionStart", "preToolUse", "postToolUse", "postToolUseFailure", "sessionEnd")


def plan(wanted: Wanted | None, managed: bool) -> Plan:
    system = system_folder("cursor", "Cursor") / "hooks.json"
    file = PlannedFile(system if managed else home_folder(".cursor") / "hooks.json", managed)
    settings = file.read_json()
    if not managed:
        refuse_twice(wanted, system)
    if wanted:
        events = (*_EVENTS, *["beforeSubmitPrompt"] * wanted.prompts)
        ours = {event: {"command": wanted.command} for event in events}
        file.set_json(with_hooks(file, {"version": 1} | settings, ours))
    elif vlog_commands(settings):
        left = with_hooks(file, settings, {})
        file.set_json({} if left == {"version": 1} else {"hooks": {}} | left)
    return Plan([file], vlog_commands(settings))

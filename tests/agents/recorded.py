"""What the log says of an agent's session, once all of it has arrived."""

import json

from tests.agents.workstation import HOST, USER
from tests.support.processes import eventually


def set_up(machine, agent, *options, env=None):
    return machine.run("vlog", "setup", agent, *options, env=machine.sending | (env or {}))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))


def session_entries(machine):
    """The hook ships in order, and the agent has sent its telemetry before it exits."""

    def ended():
        entries = machine.entries()
        return any(entry["tool_name"] == "hook.SessionEnd" for entry in entries) and entries

    return eventually(ended, 60)


def details(entry):
    return json.loads(entry["details"]) if isinstance(entry["details"], str) else entry["details"]


def calls_by_id(entries, agent, user=USER):
    """Each call's entries. All are checked for their agent, session, person and host."""
    (session,) = (entry["session_id"] for entry in entries if entry["tool_name"] == "hook.SessionEnd")
    calls = {}
    for entry in entries:
        if entry["kind"] == "tool_call":
            found = (entry["agent_name"], entry["session_id"], entry["obo_sub"], details(entry)["host"])
            assert found == (agent, session, user, HOST), entry
            calls.setdefault(details(entry)["call_id"], []).append(entry)
    return calls

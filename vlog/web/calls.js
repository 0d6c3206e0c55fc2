// A coding agent's call may be recorded by a hook and by its telemetry. The rule is that of log/read/calls.py.

const AGENTS = ["claude-code", "codex"];
const WEIGHTS = new Map(
  Object.entries({ requested: 0, unanswered: 0, unknown: 1, allowed: 2, success: 2, error: 4 }),
);
const weight = ({ outcome }) => (outcome?.startsWith("denied") ? 5 : (WEIGHTS.get(outcome) ?? 3));

// What is told beats what is not, and bad news beats good.
export const bestOf = (call) => call.reduce((best, entry) => (weight(entry) > weight(best) ? entry : best));

// Which call the entry is of, and the way that it came. With the submitter in it, no other can join in.
export function identity({ kind, submitter, agent_name: agent, session_id: session, details }) {
  const [id, via] = [details?.call_id, details?.via];
  const isNamed = id && typeof id === "string" && typeof via === "string";
  if (!(isNamed && kind === "tool_call" && session && AGENTS.includes(agent))) return {};
  return { key: JSON.stringify([submitter, agent, session, id]), way: JSON.stringify([via, "part" in details]) };
}

// A table of entries. Each row that comes into sight is proved, and drawn again from its proof.
// The entries of a call that came two ways share a row.

import { bestOf, identity } from "../calls.js";
import { fill, h } from "../dom.js";
import { duration, time } from "../format.js";
import { checkEntry, isTampering } from "../trust.js";
import { badge, outcome, seqLink, table } from "../widgets.js";

const AT_ONCE = 3;
const LISTED = [
  "kind",
  "timestamp_ms",
  "submitter",
  "agent_name",
  "tool_name",
  "outcome",
  "session_id",
  "run_id",
  "trace_id",
  "duration_us",
  "ifc_label",
];

export const label = (text) =>
  text?.replace(/^DataLabel \{ integrity: (\w+), confidentiality: (\w+) \}$/, "$1/$2");

export const COLUMNS = {
  seq: ["Seq", (entry) => entry.seqs.map((seq, place) => [place > 0 && "+", seqLink(seq)]), "number"],
  time: ["Time (UTC)", (entry) => time(entry.timestamp_ms), "wide"],
  agent: ["Agent", (entry) => entry.agent_name, "wide"],
  tool: ["Tool", (entry) => entry.tool_name ?? "(removed)", "fills"],
  outcome: ["Outcome", (entry) => outcome(entry.outcome)],
  duration: ["Duration", (entry) => duration(entry.duration_us / 1000), "number wide"],
  label: ["Label", (entry) => label(entry.ifc_label), "wide"],
};

// From the worst verdict to the best.
const VERDICTS = {
  fails: () => badge("✗ fails", "bad"),
  wrong: () => badge("✗ listed wrongly", "bad"),
  unchecked: () => badge("unchecked", "warn"),
  withheld: () => badge("withheld", "warn"),
  leaf: () => badge("leaf only", "warn"),
  verified: () => badge(["✓", h("span", { class: "word" }, " verified")], "good"),
};

function judge(listed, proved, isJoined) {
  const [shown, withheld] = [true, false].map((wanted) => LISTED.filter((name) => name in proved === wanted));
  if (shown.some((name) => proved[name] !== listed[name])) return "wrong";
  if (withheld.some((name) => (listed[name] ?? null) !== null)) return "withheld";
  if (isJoined && JSON.stringify(identity(listed)) !== JSON.stringify(identity(proved))) return "wrong";
  return "kind" in proved ? "verified" : "leaf";
}

async function prove(entry, isJoined) {
  try {
    const found = (await checkEntry(entry.seq)).entry;
    const proved = { ...found, details: JSON.parse(found.details ?? "null") };
    return { ...proved, verdict: judge(entry, proved, isJoined) };
  } catch (error) {
    return { ...entry, verdict: isTampering(error) ? "fails" : "unchecked" };
  }
}

// What a row shows of its entries.
const joined = (call) => ({
  ...bestOf(call),
  seqs: call.map((entry) => entry.seq).sort((a, b) => a - b),
  verdict: Object.keys(VERDICTS).find((name) => call.some((entry) => entry.verdict === name)),
});

export function entryTable(columns, signal) {
  const verdict = (entry) => VERDICTS[entry.verdict]?.() ?? h("span", { class: "soft" }, "…");
  const list = table([...columns, ["Proof", verdict]]);
  const listed = new WeakMap();
  const rowsByCall = new Map();
  const waiting = [];
  let working = 0;

  function draw(row, call, firstCell) {
    const shown = joined(call);
    row.classList.toggle("failed", shown.verdict === "fails");
    list.cells(shown).forEach((cell, place) => place >= firstCell && fill(row.cells[place], [...cell.childNodes]));
  }

  async function work() {
    working += 1;
    for (let row; !signal.aborted && (row = waiting.shift());) {
      const call = listed.get(row);
      const proved = await Promise.all(call.map((entry) => prove(entry, call.length > 1)));
      // The first cell stays, since its link may have the focus.
      if (listed.get(row) === call) draw(row, proved, 1);
    }
    working -= 1;
  }

  const sight = new IntersectionObserver((sightings) => {
    for (const { target } of sightings.filter((sighting) => sighting.isIntersecting)) {
      sight.unobserve(target);
      waiting.push(target);
      if (working < AT_ONCE) work();
    }
  });
  signal.addEventListener("abort", () => sight.disconnect());

  // Makes the entry's row, or returns nothing if it joins the row of its call.
  function row(listing) {
    const entry = { ...listing, verdict: null };
    const { key, way } = identity(entry);
    const others = rowsByCall.get(key) ?? [];
    const shared = others.find((other) => listed.get(other).every((it) => identity(it).way !== way));
    const call = [...(listed.get(shared) ?? []), entry];
    const made = shared ?? list.row(joined(call));
    listed.set(made, call);
    sight.observe(made);
    if (shared) return draw(shared, call, 0);
    if (key) rowsByCall.set(key, [...others, made]);
    return made;
  }

  function clear() {
    rowsByCall.clear();
    fill(list.body);
  }
  return { ...list, row, clear };
}

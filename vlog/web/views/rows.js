// A table of entries. Each row that comes into sight is proved, and drawn again from its proof.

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
  seq: ["Seq", (entry) => seqLink(entry.seq), "number"],
  time: ["Time (UTC)", (entry) => time(entry.timestamp_ms), "wide"],
  agent: ["Agent", (entry) => entry.agent_name, "wide"],
  tool: ["Tool", (entry) => entry.tool_name ?? "(removed)", "fills"],
  outcome: ["Outcome", (entry) => outcome(entry.outcome)],
  duration: ["Duration", (entry) => duration(entry.duration_us / 1000), "number wide"],
  label: ["Label", (entry) => label(entry.ifc_label), "wide"],
};

function judge(listed, proved) {
  const [shown, withheld] = [true, false].map((wanted) => LISTED.filter((name) => name in proved === wanted));
  if (shown.some((name) => proved[name] !== listed[name])) return badge("✗ listed wrongly", "bad");
  if (withheld.some((name) => (listed[name] ?? null) !== null)) return badge("withheld", "warn");
  return "kind" in proved
    ? badge(["✓", h("span", { class: "word" }, " verified")], "good")
    : badge("leaf only", "warn");
}

export function entryTable(columns, signal) {
  const list = table([...columns, ["Proof", (entry) => entry.verdict ?? h("span", { class: "soft" }, "…")]]);
  const listed = new WeakMap();
  const waiting = [];
  let working = 0;

  async function prove(row) {
    const entry = listed.get(row);
    try {
      const proved = (await checkEntry(entry.seq)).entry;
      return { ...proved, details: JSON.parse(proved.details ?? "null"), verdict: judge(entry, proved) };
    } catch (error) {
      row.classList.toggle("failed", isTampering(error));
      return { ...entry, verdict: isTampering(error) ? badge("✗ fails", "bad") : badge("unchecked", "warn") };
    }
  }

  async function work() {
    working += 1;
    for (let row; !signal.aborted && (row = waiting.shift());) {
      // The first cell stays, since its link may have the focus.
      list
        .cells(await prove(row))
        .forEach((cell, place) => place && fill(row.cells[place], [...cell.childNodes]));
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

  function row(entry) {
    const made = list.row({ ...entry, verdict: null });
    listed.set(made, entry);
    sight.observe(made);
    return made;
  }
  return { ...list, row };
}

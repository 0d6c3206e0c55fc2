// A table of entries. Each row that comes into sight is proved, and drawn again from its proof.

import { fill, h } from "../dom.js";
import { duration, time } from "../format.js";
import { checkEntry, isTampering } from "../trust.js";
import { badge, outcome, seqLink, table } from "../widgets.js";

const AT_ONCE = 3;
const LISTED = ["kind", "timestamp_ms", "agent_name", "tool_name", "outcome", "session_id", "run_id", "duration_us"];

export const label = (text) => text?.replace(/^DataLabel \{ integrity: (\w+), confidentiality: (\w+) \}$/, "$1/$2");

export const COLUMNS = {
  seq: ["Seq", (entry) => seqLink(entry.seq), "number"],
  time: ["Time (UTC)", (entry) => time(entry.timestamp_ms), "wide"],
  agent: ["Agent", (entry) => entry.agent_name, "wide"],
  tool: ["Tool", (entry) => entry.tool_name ?? "(removed)"],
  outcome: ["Outcome", (entry) => outcome(entry.outcome)],
  duration: ["Duration", (entry) => duration(entry.duration_us / 1000), "number wide"],
  label: ["Label", (entry) => label(entry.ifc_label), "wide"],
};

export function entryTable(columns, signal) {
  const list = table([...columns, ["Proof", (entry) => entry.verdict ?? h("span", { class: "soft" }, "…")]]);
  const listed = new WeakMap();
  const waiting = [];
  let working = 0;

  async function prove(row) {
    const entry = listed.get(row);
    try {
      const proved = (await checkEntry(entry.seq)).entry;
      const differs = LISTED.some((name) => name in proved && proved[name] !== entry[name]);
      const details = JSON.parse(proved.details ?? "null");
      return { ...proved, details, verdict: differs ? badge("✗ listed wrongly", "bad") : badge("✓ verified", "good") };
    } catch (error) {
      return { ...entry, verdict: isTampering(error) ? badge("✗ fails", "bad") : badge("unchecked", "warn") };
    }
  }

  async function work() {
    working += 1;
    for (let row; !signal.aborted && (row = waiting.shift()); ) {
      // The first cell stays, since its link may have the focus.
      list.cells(await prove(row)).forEach((cell, place) => place && fill(row.cells[place], [...cell.childNodes]));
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

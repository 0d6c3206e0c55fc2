// Entries over time, by outcome.

import { getJson } from "../api.js";
import { h, svg } from "../dom.js";
import { address, count, duration, time, tone } from "../format.js";
import { empty } from "../widgets.js";

const ORDER = ["bad", "warn", "other", "good"];
const MIN_BARS = 24;
const OTHERS = "(others)"; // The server counts rare outcomes together.

export async function activity(filters) {
  const { buckets, width_ms: width, first_seq: firstSeq } = await getJson("v1/activity", filters);
  if (!buckets.length) return [h("h2", {}, "Activity"), empty("Nothing to chart.")];
  const starts = buckets.map((bucket) => bucket.start_ms);
  const end = starts.reduce((a, b) => Math.max(a, b)) + width;
  const first = Math.max(
    0,
    starts.reduce((a, b) => Math.min(a, b), end - MIN_BARS * width),
  );
  const heights = new Map();
  const totals = new Map();
  const bars = buckets
    .sort((a, b) => ORDER.indexOf(tone(a.outcome)) - ORDER.indexOf(tone(b.outcome)))
    .map(({ start_ms: start, outcome, entries }) => {
      heights.set(start, (heights.get(start) ?? 0) + entries);
      totals.set(outcome, (totals.get(outcome) ?? 0) + entries);
      const period = { since: new Date(start).toISOString(), until: new Date(start + width).toISOString() };
      const box = { x: (start - first) / width + 0.08, width: 0.84, y: -heights.get(start), height: entries };
      const title = svg("title", {}, `${time(start)}: ${count(entries)} ${outcome}`);
      return svg(
        "a",
        { href: address("", { ...filters, ...period }), tabindex: -1 },
        svg("rect", { ...box, class: tone(outcome) }, title),
      );
    });
  const most = Math.max(...heights.values());
  const chips = [...totals]
    .sort((a, b) => b[1] - a[1])
    .slice(0, 12)
    .map(([outcome, total]) =>
      h(
        outcome === OTHERS ? "span" : "a",
        { class: `badge ${tone(outcome)}`, href: outcome !== OTHERS && address("", { ...filters, outcome }) },
        `${outcome.slice(0, 30)} ${count(total)}`,
      ),
    );
  const scope = `a bar is ${duration(width)}, the tallest ${count(most)}`;
  const frame = { viewBox: `0 ${-most} ${(end - first) / width} ${most}`, preserveAspectRatio: "none" };
  return [
    h(
      "div",
      { class: "row" },
      h("h2", {}, firstSeq > 1 ? `Activity from seq ${firstSeq}` : "Activity"),
      chips,
    ),
    svg("svg", { ...frame, class: "chart", role: "img", "aria-label": `Entries over time: ${scope}` }, bars),
    h(
      "div",
      { class: "axis soft" },
      h("span", {}, time(first)),
      h("span", { class: "wide" }, scope),
      h("span", {}, `${time(end)} UTC`),
    ),
  ];
}

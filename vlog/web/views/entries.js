// The front page: activity, and a live table with the command line's filters.

import { getJson } from "../api.js";
import { fill, h } from "../dom.js";
import { memory } from "../trust.js";
import {
  card,
  choice,
  empty,
  field,
  filterButtons,
  filterForm,
  link,
  paged,
  problem,
  repeat,
  soft,
} from "../widgets.js";
import { activity } from "./activity.js";
import { COLUMNS, entryTable } from "./rows.js";

const KINDS = [
  "",
  "tool_call",
  "model_call",
  "run_start",
  "run_end",
  "flow_task",
  "interaction",
  "state_change",
  "log_event",
];
const OTHERS = {
  person: "Person",
  session: "Session",
  trace: "Trace",
  run: "Run",
  submitter: "Submitter",
  source: "Source",
  source_seq: "Source seq",
  logged_since: "Logged since",
  logged_until: "Logged until",
};
const PAGE = 100;
const MAX_LIVE_ROWS = 1000;

// Rows must not move under the pointer or the keyboard. On a touch screen, :hover outlasts the touch.
const isInUse = (rows) =>
  rows.matches(matchMedia("(hover: hover)").matches ? ":hover, :focus-within" : ":focus-within");

export function filterFields(filters, names = "contains") {
  const others = Object.entries(OTHERS).map(([name, label]) => field(label, name, filters[name]));
  return [
    h(
      "div",
      { class: "fields" },
      field(`Agent ${names}`, "agent", filters.agent),
      field(`Tool ${names}`, "tool", filters.tool),
      field("Outcome", "outcome", filters.outcome),
      choice("Kind", "kind", filters.kind, KINDS),
      field("Since", "since", filters.since, { placeholder: "7d, 2026-03-01" }),
      field("Until", "until", filters.until),
    ),
    h(
      "details",
      { open: Object.keys(OTHERS).some((name) => filters[name]) },
      h("summary", {}, "More filters"),
      h("div", { class: "fields" }, others),
    ),
  ];
}

export function entriesView(filters, signal) {
  const chart = card(null, soft("Loading…"));
  const draw = () =>
    activity(filters).then(
      (content) => fill(chart, content),
      (error) =>
        fill(
          chart,
          h("h2", {}, "Activity"),
          error.httpStatus === 400 ? empty("Nothing to chart.") : problem(error),
        ),
    );
  const list = entryTable(Object.values(COLUMNS), signal);
  const live = h("input", { type: "checkbox", checked: true });
  let newest = null; // The last seq that has been searched, so that a rare filter does not search it again.
  let isChartStale = false;
  let nextDrawing = 0;

  async function read(cursor) {
    const size = memory().head?.size ?? 0;
    const page = await getJson("v1/entries", { ...filters, limit: PAGE, cursor });
    newest ??= Math.max(size, page.entries[0]?.seq ?? 0);
    return [page.entries, page.next];
  }
  const ifNone = Object.keys(filters).length
    ? ["No entry matches. ", link("Clear the filters", "")]
    : "The log is empty. Entries appear here as gateways append them.";
  const pages = paged(list, read, empty(ifNone));

  async function addNewRows() {
    const size = memory().head?.size ?? 0;
    const { entries, next } = await getJson("v1/entries", {
      ...filters,
      order: "asc",
      cursor: newest,
      limit: PAGE,
    });
    newest = Math.max(newest, size, entries.at(-1)?.seq ?? 0);
    if (!entries.length) return;
    isChartStale = true;
    if (next || list.body.childElementCount > MAX_LIVE_ROWS) {
      newest = null;
      list.clear();
      await pages.reload();
    } else {
      list.body.prepend(...entries.map(list.row).filter(Boolean).reverse());
      pages.refresh();
    }
  }

  repeat(signal, 2000, async () => {
    if (live.checked && newest !== null && !isInUse(list.body)) await addNewRows();
    if (!isChartStale || Date.now() < nextDrawing || chart.matches(":focus-within")) return;
    isChartStale = false;
    await draw();
    nextDrawing = Date.now() + 20_000;
  });
  draw();
  const buttons = filterButtons("", link("Export these", "export", filters));
  return [
    chart,
    card(null, filterForm("", filterFields(filters), buttons)),
    card(
      null,
      h("div", { class: "row" }, h("h1", {}, "Entries"), h("label", {}, live, " Live")),
      pages.element,
    ),
  ];
}

// Findings and silences.

import { getJson } from "../api.js";
import { h } from "../dom.js";
import { duration, time } from "../format.js";
import {
  badge,
  card,
  empty,
  facts,
  field,
  filterButtons,
  filterForm,
  link,
  paged,
  seqLink,
  soft,
  table,
} from "../widgets.js";

const SEVERITIES = new Map([
  ["critical", "bad"],
  ["high", "bad"],
  ["medium", "warn"],
]);
const SILENCES_AT_ONCE = 200;

function described(finding) {
  const { evidence: Evidence, remediation: Remediation, confidence: Confidence } = finding;
  const more =
    (Evidence || Remediation || Confidence) &&
    h("details", {}, h("summary", {}, "More"), facts({ Evidence, Remediation, Confidence }));
  return [finding.description, more];
}

export function findingsView(filters) {
  const list = table([
    ["Seq", (finding) => seqLink(finding.seq), "number"],
    [
      "Severity",
      ({ severity }) => severity && badge(severity, SEVERITIES.get(severity.toLowerCase()) ?? "other"),
    ],
    ["Flow", (finding) => finding.flow_id, "wide"],
    ["Category", (finding) => finding.category, "wide"],
    ["Where", ({ file, line }) => [file, line].filter((part) => part !== null).join(":"), "wide"],
    ["Description", described, "wrap"],
  ]);
  async function read(cursor) {
    const page = await getJson("v1/findings", { ...filters, cursor });
    return [page.findings, page.next];
  }
  const labels = { flow: "Flow", severity: "Severity", category: "Category", file: "File contains" };
  const fields = h(
    "div",
    { class: "fields" },
    Object.entries(labels).map(([name, label]) => field(label, name, filters[name])),
  );
  return [
    h("h1", {}, "Findings"),
    card(null, filterForm("findings", fields, filterButtons("findings"))),
    card(
      null,
      paged(list, read, empty("No finding matches. Findings come from the outputs of flow tasks.")).element,
      soft("Open a seq to verify the entry that holds the finding."),
    ),
  ];
}

export function silencesView(filters) {
  const list = table([
    [
      "Submitter",
      (gap) =>
        link(gap.submitter, "", { submitter: gap.submitter, until: new Date(gap.from_ms + 1).toISOString() }),
    ],
    ["From (UTC)", (gap) => time(gap.from_ms), "folds"],
    ["To", (gap) => (gap.ongoing ? "now" : time(gap.to_ms)), "wide"],
    [
      "Length",
      (gap) => [gap.ongoing && [badge("still silent", "warn"), " "], duration(gap.to_ms - gap.from_ms)],
      "number folds",
    ],
  ]);
  let all;
  async function read(cursor) {
    all ??= (await getJson("v1/silences", filters)).silences.reverse();
    const end = (cursor ?? 0) + SILENCES_AT_ONCE;
    return [all.slice(cursor ?? 0, end), end < all.length ? end : null];
  }
  const fields = h(
    "div",
    { class: "fields" },
    field("Longer than", "longer_than", filters.longer_than ?? "1h"),
    field("Submitter", "submitter", filters.submitter),
    field("Since", "since", filters.since, { placeholder: "7d, 2026-03-01" }),
    field("Until", "until", filters.until),
  );
  return [
    h("h1", {}, "Silences"),
    card(null, filterForm("silences", fields, filterButtons("silences"))),
    card(
      null,
      paged(list, read, empty("No submitter was silent for that long.")).element,
      soft("A silence may be an idle agent, an outage, or calls that went unrecorded."),
    ),
  ];
}

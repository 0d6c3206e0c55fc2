// One entry. Everything shown comes from its proof, once that has been verified here.

import { download, h, svg } from "../dom.js";
import { count, duration, entries, indented, sentence, time } from "../format.js";
import { checkEntry, isTampering } from "../trust.js";
import { toHex } from "../verify/index.js";
import { badge, card, facts, form, link, outcome, soft } from "../widgets.js";
import { label } from "./rows.js";

const PARTS = ["action", "context", "subject", "args", "result", "details", "chain"];
const REDACTION = /(\[REDACTED:\w+\]|\[redacted by PII filter\])/;
const MARKED = 1000; // Further redactions stay plain text: an entry can hold more than a page can draw.
const STEP = 34;

function payload(title, text, removed, size, digest) {
  if (!text && !removed) return null;
  const pieces = indented(text ?? "").split(REDACTION);
  pieces.push(pieces.splice(Math.min(2 * MARKED, pieces.length - 1)).join(""));
  const marks = [
    removed && badge("removed", "warn"),
    pieces.length > 1 && badge("redacted", "warn"),
    size ? badge("clipped", "warn") : null,
  ];
  return card(
    null,
    h("div", { class: "row" }, h("h2", {}, title), marks),
    removed
      ? soft("The proof does not show this part, as after an erasure or expiry. Its digest remains.")
      : h(
          "pre",
          { tabindex: 0 },
          pieces.map((piece, place) => (place % 2 ? h("mark", {}, piece) : piece)),
        ),
    size
      ? soft(`The whole text had ${count(size)} bytes. `, digest && ["SHA-256: ", h("code", {}, digest)])
      : null,
  );
}

function drawPath({ leafHash, path }) {
  const y = (level) => 14 + (path.length - level) * STEP;
  const node = (x, level, text, kind, hash) =>
    svg(
      "g",
      { class: kind, transform: `translate(${x} ${y(level)})` },
      svg("title", {}, toHex(hash)),
      svg("rect", { x: -54, y: -11, width: 108, height: 22, rx: 5 }),
      svg("text", {}, `${text}${toHex(hash).slice(0, 8)}`),
    );
  const across = ({ side }) => (side === "left" ? 56 : 284);
  const own = [leafHash, ...path.map((step) => step.parent)];
  return svg(
    "svg",
    {
      class: "path",
      viewBox: `0 0 340 ${y(0) + 14}`,
      role: "img",
      "aria-label": `${path.length} steps from the leaf to the signed root`,
    },
    path.map((step, level) =>
      [170, across(step)].map((x) =>
        svg("line", { x1: x, y1: y(level) - 11, x2: 170, y2: y(level + 1) + 11 }),
      ),
    ),
    path.map((step, level) => node(across(step), level, "", "", step.sibling)),
    own.map((hash, level) =>
      node(170, level, level === path.length ? "root " : level ? "" : "leaf ", "own", hash),
    ),
  );
}

function downloadForm(seq, { trust }) {
  async function save(chosen) {
    const hide = PARTS.filter((part) => chosen[part]);
    const proved = await checkEntry(seq, { hide: hide.join(","), witnessed: Boolean(chosen.witnessed) });
    const covered = hide.some((part) => ["action", "args", "result"].includes(part))
      ? [...hide, "chain"]
      : hide;
    if (covered.some((part) => !proved.withheld.includes(part)))
      throw new Error("The server did not hide what was asked.");
    download(`${seq}.tlog-proof`, proved.bytes);
  }
  const box = (name, text) => h("label", {}, h("input", { type: "checkbox", name }), ` ${text}`);
  return form(
    save,
    h(
      "div",
      { class: "row", role: "group", "aria-label": "Parts to hide" },
      "Hide:",
      PARTS.map((part) => box(part, part)),
    ),
    h(
      "div",
      { class: "row" },
      h("button", { class: "primary" }, "Download the proof"),
      trust.policy && box("witnessed", "with cosignatures"),
    ),
    soft(
      "Anyone can check it offline with ",
      h("code", {}, "vlog verify"),
      ". Hiding action, args or result hides chain too.",
    ),
  );
}

// A pinned policy is met only once its witnesses have cosigned a head that holds the entry.
async function witnessing(seq) {
  try {
    const { head } = await checkEntry(seq, { witnessed: true });
    const when = head.existedByMs ? ` by ${time(head.existedByMs)} UTC` : "";
    return { met: true, text: head.cosigned.length > 0 && `Your policy's witnesses had seen it${when}.` };
  } catch (error) {
    if (error.status === 1) throw error;
    return { met: false, text: `Your policy is not met. ${sentence(error.message)}` };
  }
}

function verdict({ entry, withheld, head, trust }, { met, text }) {
  const key = trust.pinned
    ? "the key that you pinned."
    : ["a key that was only taken from this server. ", link("Pin the key", "head"), " to rely on this."];
  return h(
    "section",
    { class: `card ${trust.pinned && met ? "good" : "warn"}`, id: "verdict" },
    h("h2", {}, met ? "✓ Verified in this browser" : "Signed by the log, but not confirmed by witnesses"),
    h("p", {}, `Seq ${entry.seq} is in a tree of ${entries(head.size)}, signed by `, key),
    text && h("p", {}, text),
    withheld.length > 0 &&
      h(
        "p",
        {},
        `The server withheld ${withheld.join(", ")}. `,
        h("code", {}, "vlog audit --verify"),
        " checks that a recorded removal accounts for that.",
      ),
  );
}

function about({ entry, withheld }) {
  const code = (text) => text && h("code", {}, text);
  return card(
    "Record",
    facts({
      Agent: entry.agent_name && link(entry.agent_name, "", { agent: entry.agent_name }),
      Kind: entry.kind,
      "Sent (UTC)": time(entry.timestamp_ms),
      "Logged (UTC)": time(entry.logged_at_ms),
      Duration: duration(entry.duration_us / 1000),
      Submitter: entry.submitter,
      Permissions: entry.agent_permissions,
      Label: label(entry.ifc_label),
      Session: entry.session_id && link(entry.session_id, "session", { id: entry.session_id }),
      Run: entry.run_id && link(entry.run_id, "run", { id: entry.run_id }),
      Trace: entry.trace_id && link(entry.trace_id, "", { trace: entry.trace_id }),
      "On behalf of": entry.obo_sub,
      Delegation: code(entry.act_chain),
      "Retry key": code(entry.id),
      Source: entry.source && [
        entry.source,
        entry.source_seq !== null && `, seq ${entry.source_seq} `,
        outcome(entry.source_check),
      ],
      "Chain hash": code(entry.hash),
      Removed: withheld.length > 0 && badge(withheld.join(", "), "warn"),
    }),
  );
}

export async function entryView(parameters) {
  const seq = Number(parameters.seq);
  if (!Number.isSafeInteger(seq) || seq < 1) throw new Error("A seq is a whole number from 1.");
  let proved, witnessed;
  try {
    proved = await checkEntry(seq);
    witnessed = proved.trust.policy ? await witnessing(seq) : { met: true };
  } catch (error) {
    if (!isTampering(error)) throw error;
    return h(
      "section",
      { class: "card bad", id: "verdict", role: "alert" },
      h("h2", {}, `✗ Seq ${seq} could not be verified`),
      h("p", {}, sentence(error.message)),
      soft("Its content is not shown. ", h("code", {}, "vlog audit --verify"), " checks the whole log."),
    );
  }
  const { entry, withheld, head } = proved;
  return [
    h(
      "div",
      { class: "row" },
      h("h1", {}, `${seq} · ${(entry.tool_name ?? "Removed entry").slice(0, 200)} `, outcome(entry.outcome)),
      h(
        "span",
        { class: "row" },
        seq > 1 && link("← Previous", "entry", { seq: seq - 1 }),
        seq < head.size && link("Next →", "entry", { seq: seq + 1 }),
      ),
    ),
    verdict(proved, witnessed),
    h(
      "div",
      { class: "columns" },
      h(
        "div",
        { class: "stack" },
        payload(
          "Arguments",
          entry.tool_args,
          withheld.includes("args"),
          entry.tool_args_size,
          entry.tool_args_sha256,
        ),
        payload(
          "Result",
          entry.tool_result,
          withheld.includes("result"),
          entry.tool_result_size,
          entry.tool_result_sha256,
        ),
        payload(
          "Details",
          entry.details,
          withheld.includes("details"),
          Number(/"_clipped":\{"size":(\d+)/.exec(entry.details ?? "")?.[1]),
        ),
        about(proved),
      ),
      h(
        "div",
        { class: "stack" },
        card(
          "Path to the signed root",
          drawPath(proved),
          soft("Each green hash was worked out here, from the two below it."),
        ),
        card("Share", downloadForm(seq, proved)),
      ),
    ),
  ];
}

// An export that proves its rows: "Verification" in specs/bundle.md.

import { fromBase64, parseHashes, parseSize, toText } from "./bytes.js";
import { parseCheckpoint, sizeOf, verifyNote } from "./checkpoint.js";
import { PARTS, checkLink, openDisclosure } from "./disclosure.js";
import { failed, malformed } from "./errors.js";
import { judge, parseFilter } from "./filter.js";
import { LineReader } from "./lines.js";
import { Removals } from "./removals.js";
import { GrowingTree, inclusionPath, isConsistent } from "./tree.js";

// `onMatch({entry, withheld})` gets each match as it is read. Those count only once this has returned.
// `onProgress(done, total)` gets numbers of bytes. The result is what `vlog verify --json` prints, and `head`.
export async function verifyBundle(blob, trust, { onMatch, onProgress } = {}) {
  const lines = new LineReader(blob, onProgress);
  if (!(await lines.nextStartsWith("vlog-bundle/"))) throw malformed("this is not a bundle");
  const { filter, hidden, note, tree } = await readOpening(lines);
  const head = await verifyNote(note, trust);
  const { logged_since: since = -Infinity, logged_until: until = Infinity } = filter;

  const removals = new Removals();
  const counts = { match: 0, unjudged: 0, other: 0 };
  let startIsShown = tree.size === 0n;
  let previous, first, last;
  while (await lines.nextStartsWith("vlog/")) {
    const record = await readDisclosure(lines);
    const { entry, withheld } = record;
    await checkOrder(record, previous, tree.size + 1n);
    await tree.add(record.leafHash);
    const { verdict, owes } = judge(filter, hidden, record);
    counts[verdict]++;
    removals.owe(entry.seq, owes);
    removals.notice(entry);
    if (verdict === "match") await onMatch?.({ entry, withheld });
    if (entry.logged_at_ms < since) startIsShown = true;
    else if (entry.logged_at_ms < until) [first, last] = [first ?? entry, entry];
    previous = entry;
  }

  const hashes = parseHashes(await lines.takeItems("consistency"), "the consistency line");
  if (!startIsShown) throw failed("the bundle does not show that no earlier entry matches");
  if (tree.size < sizeOf(head) && !(previous?.logged_at_ms >= until)) {
    throw failed("the bundle does not show that no later entry matches");
  }
  if (!(await isConsistent(tree.size, await tree.root(), sizeOf(head), head.root, hashes))) {
    throw failed("the records are not those of the tree that the log signed");
  }
  while (await lines.nextStartsWith("removal")) removals.notice(await readRemoval(lines, head));
  if ((await lines.takeItems("end")).length || (await lines.peek()).length) {
    throw malformed("something follows the bundle's end");
  }
  removals.settle();

  return {
    verified: true,
    origin: head.origin,
    tree_size: head.size,
    witnesses: head.cosigned.map(({ name }) => name),
    filter,
    hidden,
    first_seq: first?.seq ?? 0,
    last_seq: last?.seq ?? 0,
    first_logged_at_ms: first?.logged_at_ms ?? null,
    last_logged_at_ms: last?.logged_at_ms ?? null,
    matches: counts.match,
    unjudged: counts.unjudged,
    head,
  };
}

async function readOpening(lines) {
  if ((await lines.takeItems("vlog-bundle/1")).length) throw malformed("the first line is malformed");
  const filter = parseFilter((await lines.takeItems("filter")).join(" "));
  const hidden = await lines.takeItems("hide");
  const known = PARTS.filter((part) => hidden.includes(part));
  if (hidden.length > 6 || hidden.some((part, at) => part !== known[at])) {
    throw malformed("the hide line must name at most six parts, in their order");
  }
  const note = parseCheckpoint(fromBase64((await lines.takeItems("checkpoint")).join(" "), "the checkpoint"));
  const [count, ...hashes] = await lines.takeItems("after");
  const tree = new GrowingTree(parseSize(count, "the after line's count"), parseHashes(hashes, "the after line"));
  if (tree.size.toString(2).replaceAll("0", "").length !== hashes.length) {
    throw failed("the after line has the wrong number of hashes");
  }
  return { filter, hidden, note, tree };
}

async function readDisclosure(lines) {
  const taken = [await lines.takeBytes(), await lines.takeBytes()];
  const next = await lines.peek();
  if ((await lines.nextStartsWith("[")) || (next.length === 65 && next[64] === 10 && !next.includes(32))) {
    while (taken.length < 8) taken.push(await lines.takeBytes());
  }
  return openDisclosure(taken.map((line) => toText(line, `the disclosure that ends on line ${lines.number}`)));
}

async function checkOrder(record, previous, expected) {
  const { seq, prev_hash, logged_at_ms } = record.entry;
  if (BigInt(seq) !== expected) throw failed(`seq ${seq} stands where seq ${expected} should`);
  if (previous?.hash !== undefined && prev_hash !== undefined && prev_hash !== previous.hash) {
    throw failed(`the chain is broken between seq ${previous.seq} and seq ${seq}`);
  }
  await checkLink(record);
  if (logged_at_ms < previous?.logged_at_ms) throw failed(`the log's clock goes back at seq ${seq}`);
}

async function readRemoval(lines, head) {
  const hashes = parseHashes(await lines.takeItems("removal"), "a removal line");
  const { entry, leafHash } = await readDisclosure(lines);
  if (!(await inclusionPath(leafHash, BigInt(entry.seq - 1), hashes, sizeOf(head), head.root))) {
    throw failed(`the removal event at seq ${entry.seq} is not in the tree that the log signed`);
  }
  return entry;
}

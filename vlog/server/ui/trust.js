// What this browser trusts and remembers of the log: a key, the last good head, and any fork that it saw.

import { base, getBytes, getJson } from "./api.js";
import { entries } from "./format.js";
import { VerifyError, fromBase64, parseCheckpoint, parseTrust, toBase64, verifyCheckpoint, verifyConsistency, verifyProof } from "./verify/index.js";

const MEMORY = `vlog/1 ${base.pathname}`;
export const changes = new EventTarget();
export const memory = () => JSON.parse(localStorage.getItem(MEMORY) ?? "{}");

function remember(more) {
  localStorage.setItem(MEMORY, JSON.stringify({ ...memory(), ...more }));
  changes.dispatchEvent(new Event("change"));
}

const logKeysIn = (policy) => Array.from(policy.matchAll(/^[ \t\ufeff]*log[ \t]+(\S+)/gm), (match) => match[1]);

// A policy's quorum is for witnessed heads. The newest head needs only the log's own signature.
export async function trusted() {
  const { pinned, served } = memory();
  const isPolicy = /^[ \t]*quorum\s/m.test(pinned ?? "");
  const vkey = isPolicy ? logKeysIn(pinned).join("\n") : (pinned ?? served);
  return { vkey, pinned: Boolean(pinned), log: await parseTrust({ vkey }), policy: isPolicy ? await parseTrust({ policy: pinned }) : null };
}

export async function pin(text) {
  const isPolicy = /^[ \t]*quorum\s/m.test(text);
  if (text) await parseTrust(isPolicy ? { policy: text } : { vkey: text });
  if (isPolicy && !logKeysIn(text).length) throw new VerifyError(2, "The policy names no log; add a line `log VKEY`.");
  remember({ pinned: text || undefined });
}

export const forget = () => remember({ served: undefined, head: undefined, alarm: undefined });

const stored = ({ origin, size, root }) => ({ origin, size, root: toBase64(root) });

function raise(text, heads) {
  if (!memory().alarm) remember({ alarm: { text, heads } });
  throw new VerifyError(1, text);
}

async function compare(head, note) {
  const kept = memory().head;
  if (kept) {
    const known = { ...kept, root: fromBase64(kept.root) };
    const both = [kept, { ...stored(head), note }];
    if (known.origin !== head.origin) raise(`This address served the log ${known.origin} before, and now serves ${head.origin}.`, both);
    const [older, newer] = [known, head].sort((a, b) => a.size - b.size);
    try {
      const sizes = { from: older.size, to: newer.size };
      const { hashes } = older.size === newer.size ? { hashes: [] } : await getJson("v1/proof/consistency", sizes, null);
      await verifyConsistency(older, newer, hashes.map((hash) => fromBase64(hash)));
    } catch (error) {
      if (error.httpStatus === 404 && head.size < known.size) {
        raise(`The log has shrunk. This browser saw it with ${entries(known.size)}, and now it has ${entries(head.size)}.`, both);
      }
      if (!(error instanceof VerifyError)) throw error;
      raise(`The log has forked. Its head of ${entries(head.size)} is not of the same history as the head of ${entries(known.size)} that this browser saw before.`, both);
    }
    if (head.size <= known.size) return;
  }
  remember({ head: { ...stored(head), note } });
}

// One at a time, so that every head is compared with the newest before it.
let turn = Promise.resolve();
function observe(head, bytes) {
  const text = new TextDecoder().decode(bytes);
  const note = text.startsWith("c2sp.org/") ? text.slice(text.indexOf("\n\n") + 2) : text;
  const result = turn.then(() => compare(head, note));
  turn = result.catch(() => {});
  return result;
}

export async function checkHead() {
  if (!memory().pinned && !memory().served) remember({ served: (await getJson("v1/key", {}, null)).vkey });
  const [bytes, trust] = await Promise.all([getBytes("checkpoint", {}, null), trusted()]);
  const head = await verifyCheckpoint(bytes, trust.log);
  await observe(head, bytes);
  return { head, bytes, trust };
}

// Without a policy the cosignatures cannot be checked, and what they say is only the server's word.
export async function checkWitnesses() {
  const [bytes, trust] = await Promise.all([getBytes("checkpoint/witnessed", {}, null), trusted()]);
  const head = await verifyCheckpoint(bytes, trust.policy ?? trust.log);
  await observe(head, bytes);
  if (trust.policy) return { head, checked: head.cosigned, claimed: head.unchecked.map((name) => ({ name })) };
  const cosignatures = parseCheckpoint(bytes).signatures.filter(({ name, value }) => name !== head.origin && value.length > 64);
  const timeMs = (value) => Number(new DataView(value.buffer, value.byteOffset).getBigUint64(0)) * 1000;
  return { head, checked: [], claimed: cosignatures.map(({ name, value }) => ({ name, timeMs: timeMs(value) })) };
}

export async function checkEntry(seq, { hide = "", witnessed = false } = {}) {
  const [bytes, trust] = await Promise.all([getBytes(`v1/entries/${seq}/proof`, { hide, witnessed }), trusted()]);
  const proved = await verifyProof(bytes, (witnessed && trust.policy) || trust.log);
  if (proved.entry.seq !== seq) throw new VerifyError(1, `The server answered with a proof of seq ${proved.entry.seq}.`);
  await observe(proved.head, bytes);
  return { ...proved, bytes, trust };
}

export const isTampering = (error) =>
  error instanceof VerifyError ? error.status !== 4 : ["tampered", "rolled-back"].includes(error.problem);

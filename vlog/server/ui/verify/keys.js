// Verifier keys, and the signatures that they check.

import { fromBase64, sha256, toHex, utf8 } from "./bytes.js";
import { malformed } from "./errors.js";

export const LOG_KEY = 0x01;
export const ED25519_WITNESS = 0x04;

const KEY_TYPES = {
  0x01: { algorithm: "Ed25519", format: "raw", length: 32 },
  0x04: { algorithm: "Ed25519", format: "raw", length: 32 },
  0x06: { algorithm: "ML-DSA-44", format: "raw-public", length: 1312 },
};

export const isKeyName = (name) => /^[^+\p{White_Space}\p{Surrogate}\x00-\x1f]+$/u.test(name);

export const trimSpace = (text) => text.match(/\P{White_Space}(.*\P{White_Space})?/su)?.[0] ?? "";

export async function parseVkey(text) {
  const [, name, id, encoded] = trimSpace(text).match(/^([^+]*)\+([0-9a-fA-F]{8})\+(.*)$/s) ?? [];
  if (!name || !isKeyName(name)) throw malformed("a vkey has the form NAME+ID+KEY, and this one does not");
  const typed = fromBase64(encoded, `the vkey of ${name}`);
  const [type, publicKey] = [typed[0], typed.subarray(1)];
  if (KEY_TYPES[type]?.length !== publicKey.length) {
    throw malformed(`the vkey of ${name} has an unknown type or the wrong length`);
  }
  if (toHex((await sha256(utf8(`${name}\n`), typed)).subarray(0, 4)) !== id.toLowerCase()) {
    throw malformed(`the vkey of ${name} does not match its own ID, so it was not copied exactly`);
  }
  return { name, id: id.toLowerCase(), type, publicKey };
}

// True or false; or null if this browser lacks the key's algorithm.
export async function checkSignature(key, signature, message) {
  const { algorithm, format } = KEY_TYPES[key.type];
  let imported;
  try {
    imported = await crypto.subtle.importKey(format, key.publicKey, algorithm, false, ["verify"]);
  } catch (error) {
    return error.name === "DataError" ? false : null;
  }
  return crypto.subtle.verify(algorithm, imported, signature, message);
}

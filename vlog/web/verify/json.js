// The rules that the formats add to JSON. They are about spelling, which JSON.parse forgets.

import { malformed } from "./errors.js";

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

export const hasLoneSurrogate = (text) => /\p{Surrogate}/u.test(text);

export function parseJson(text, what) {
  try {
    return JSON.parse(text);
  } catch {
    throw malformed(`${what} is not valid JSON`);
  }
}

// The strings, numbers, words and marks of a text that is valid JSON, as they are spelled.
export function* jsonTokens(text) {
  const next = /[-+.\w]+|\S/g;
  for (let found; (found = next.exec(text)); ) {
    if (found[0] === '"') {
      let end = next.lastIndex;
      while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
      next.lastIndex = end + 1;
    }
    yield text.slice(found.index, next.lastIndex);
  }
}

// Parse an object within the limits on `details`, to judge it and not to show it. Each finite number that is not
// written as a safe integer comes back as 0.5, so that `1.0` cannot pass for one.
export function parseObject(text, what) {
  if (!isObject(parseJson(text, what))) throw malformed(`${what} is not a JSON object`);
  let plain = "";
  for (let token of jsonTokens(text)) {
    if (/^-?[0-9]+$/.test(token)) {
      if (token.replace("-", "").length > 4300) throw malformed(`${what} has a number of over 4,300 digits`);
      if (!Number.isSafeInteger(Number(token))) token = "0.5";
    } else if (Number.isFinite(Number(token))) {
      token = "0.5";
    }
    plain += token;
  }
  const object = JSON.parse(plain);
  checkLimits(object, 1, what);
  return object;
}

function checkLimits(value, level, what) {
  if (typeof value === "string" && hasLoneSurrogate(value)) throw malformed(`${what} has a lone surrogate`);
  if (typeof value === "number" && !Number.isFinite(value)) throw malformed(`${what} has too large a number`);
  if (typeof value !== "object" || value === null) return;
  if (level > 128) throw malformed(`${what} is more than 128 levels deep`);
  for (const inner of Array.isArray(value) ? value : Object.entries(value).flat()) checkLimits(inner, level + 1, what);
}

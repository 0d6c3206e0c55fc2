// Requests to the log that served this page.

import { query } from "./format.js";

export const base = new URL("..", location.href);
const TOKEN = `vlog token ${base.pathname}`;

export class ApiError extends Error {
  constructor(message, httpStatus, problem) {
    super(message);
    Object.assign(this, { httpStatus, problem });
  }
}

// Kept for this tab alone, and never in an address.
export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (secret) => (secret ? sessionStorage.setItem(TOKEN, secret) : sessionStorage.removeItem(TOKEN)),
};

export async function get(path, parameters = {}, secret = token.get()) {
  let response;
  try {
    const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
    response = await fetch(new URL(path + query(parameters), base), { headers, cache: "no-store" });
  } catch {
    throw new ApiError("The server cannot be reached.", 0);
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const detail = String(problem.detail ?? `the server answered with HTTP status ${response.status}`);
  throw new ApiError(detail, response.status, String(problem.type).split(":").at(-1));
}

export const getJson = async (...request) => (await get(...request)).json();
export const getBytes = async (...request) => new Uint8Array(await (await get(...request)).arrayBuffer());

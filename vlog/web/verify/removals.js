// The parts that a bundle's records owe, and the removal events that account for them.

import { PARTS } from "./disclosure.js";
import { failed } from "./errors.js";
import { parseObject } from "./json.js";

export class Removals {
  // For each part, runs of seqs: [first, last].
  #owed = new Map(PARTS.map((part) => [part, []]));
  #removed = new Map(PARTS.map((part) => [part, []]));

  // Seqs must come in order.
  owe(seq, parts) {
    for (const runs of parts.map((part) => this.#owed.get(part))) {
      if (runs.at(-1)?.[1] === seq - 1) runs.at(-1)[1] = seq;
      else runs.push([seq, seq]);
    }
  }

  // Take note of an entry, if it is a removal event.
  notice({ seq, kind, tool_name, details }) {
    if (kind !== "log_event" || tool_name !== "vlog.remove" || typeof details !== "string") return;
    const what = `the removal event at seq ${seq}`;
    let ranges, parts;
    try {
      ({ ranges, parts } = parseObject(details, what));
    } catch (error) {
      throw failed(error.message);
    }
    const isPair = (range) => Array.isArray(range) && range.length === 2 && range.every(Number.isInteger);
    const isRange = (range) => isPair(range) && 1 <= range[0] && range[0] <= range[1] && range[1] < seq;
    if (!Array.isArray(ranges) || !ranges.every(isRange)) throw failed(`${what} has malformed ranges`);
    if (!Array.isArray(parts) || !parts.every((part) => PARTS.includes(part))) {
      throw failed(`${what} has malformed parts`);
    }
    for (const part of new Set(parts)) {
      for (const range of ranges) this.#removed.get(part).push(range);
    }
  }

  settle() {
    for (const [part, runs] of this.#owed) {
      const removed = this.#removed.get(part).sort((a, b) => a[0] - b[0]);
      let at = 0;
      for (const [first, last] of runs) {
        for (let seq = first; seq <= last; seq = removed[at][1] + 1) {
          while (at < removed.length && removed[at][1] < seq) at++;
          if (at === removed.length || removed[at][0] > seq) {
            throw failed(`the part ${part} of seq ${seq} is withheld, and no removal event accounts for it`);
          }
        }
      }
    }
  }
}

// The lines of a Blob, read a piece at a time.

import { concat, toText } from "./bytes.js";
import { failed, malformed } from "./errors.js";

const LINE_LIMIT = 8 * 2 ** 20;
const PIECE = 2 ** 18;

export class LineReader {
  #buffer = new Uint8Array();
  #read = 0;

  constructor(blob, onProgress) {
    this.blob = blob;
    this.onProgress = onProgress;
    this.number = 0;
  }

  // The next line's bytes, with its LF if it has one. They stop at the limit, and are empty at the end.
  async peek() {
    let end = this.#buffer.indexOf(10);
    while (end < 0 && this.#buffer.length <= LINE_LIMIT && this.#read < this.blob.size) {
      const searched = this.#buffer.length;
      const piece = await this.blob.slice(this.#read, this.#read + PIECE).arrayBuffer();
      this.#buffer = concat([this.#buffer, new Uint8Array(piece)]);
      this.#read = Math.min(this.#read + PIECE, this.blob.size);
      this.onProgress?.(this.#read, this.blob.size);
      end = this.#buffer.indexOf(10, searched);
    }
    return end < 0 ? this.#buffer : this.#buffer.subarray(0, end + 1);
  }

  async nextStartsWith(ascii) {
    return String.fromCharCode(...(await this.peek()).subarray(0, ascii.length)) === ascii;
  }

  // The next line's bytes, without its LF.
  async takeBytes() {
    const line = await this.peek();
    this.number++;
    if (line.length > LINE_LIMIT) throw malformed(`line ${this.number} is longer than 8 MiB`);
    if (line.at(-1) !== 10) throw failed(`the file was cut short at line ${this.number}`);
    if (line.at(-2) === 13) throw malformed(`line ${this.number} ends in CR LF: the line ends were changed`);
    this.#buffer = this.#buffer.subarray(line.length);
    return line.subarray(0, -1);
  }

  // What follows `keyword` on the next line, split at each space.
  async takeItems(keyword) {
    const [first, ...items] = toText(await this.takeBytes(), `line ${this.number}`).split(" ");
    if (first !== keyword) throw malformed(`line ${this.number} should start with "${keyword}"`);
    return items;
  }
}

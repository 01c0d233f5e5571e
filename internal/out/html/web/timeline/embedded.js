// A track that lies in the offline report.

import { countBefore, nearest, readBars } from "./source.js";

/** @typedef {import("./source.js").Bar} Bar */
/** @typedef {import("./source.js").Spot} Spot */
/** @typedef {import("./source.js").Source} Source */
/** @typedef {{head: import("./source.js").Head, packed: string, command: string}} Excerpt */
/**
 * @typedef {object} Body see excerptBody in excerpt.go
 * @property {number[][] | null} rows
 * @property {[string, string][] | null} labels
 * @property {string[]} names
 * @property {number[]} searched
 * @property {[string, string][]} facts
 * @property {number[][]} details
 */

const workSorts = ["compute", "communication", "memcpy"];

/** @type {WeakMap<Excerpt, Promise<EmbeddedSource>>} */
const unpacked = new WeakMap();

/** @param {Excerpt} excerpt */
export function embeddedSource(excerpt) {
  const source = unpacked.get(excerpt) ?? unpack(excerpt);
  unpacked.set(excerpt, source);
  return source;
}

/** @param {Excerpt} excerpt */
async function unpack({ head, packed }) {
  const zipped = new Blob([Uint8Array.from(atob(packed), (c) => c.charCodeAt(0))]);
  return new EmbeddedSource(head, await new Response(zipped.stream().pipeThrough(new DecompressionStream("gzip"))).json());
}

/**
 * Returns the tests that a name is put to, as in Search in search.go. Each is for a text that finds nothing by the one before.
 * @param {string} text
 * @returns {((name: string, drawnAs: string) => boolean)[]}
 */
function testsOf(text) {
  try {
    const pattern = /^\/.+\/$/s.test(text) && new RegExp(text.slice(1, -1), "i");
    if (pattern) return [(name) => pattern.test(name)];
  } catch (cause) { // each browser has its own words for this
    throw new Error(`${text} is not a valid regular expression.`, { cause });
  }
  const lower = text.toLowerCase();
  const words = /[…<]/.test(text) && lower.match(/[\p{L}\p{N}_]+/gu);
  const has = (/** @type {string} */ name) => name.toLowerCase().includes(lower);
  return words ? [has, (_, drawnAs) => drawnAs === text, (name) => hasInOrder(name.toLowerCase(), words)] : [has];
}

/**
 * A regular expression would backtrack for minutes on a template that repeats its words.
 * @param {string} name
 * @param {string[]} words
 */
function hasInOrder(name, words) {
  let from = 0;
  return words.every((word) => {
    const at = name.indexOf(word, from);
    from = at + word.length;
    return at >= 0;
  });
}

/** @implements {Source} */
class EmbeddedSource {
  text = "";
  /** @type {Spot[]} in the order of a cursor */ matches = [];

  /**
   * @param {import("./source.js").Head} head
   * @param {Body} body
   */
  constructor(head, body) {
    this.given = head;
    this.body = body;
    this.rows = readBars(body);
    for (const bars of this.rows) bars.forEach((bar, i) => (bar.position = i));
  }

  sorts() {
    return (this.body.labels ?? []).map(([, sort]) => sort);
  }

  async head() {
    return this.given;
  }

  /**
   * @param {number} row
   * @param {number} position
   * @returns {Spot}
   */
  spot(row, position) {
    const bar = this.rows[row]?.[position];
    if (!bar) throw new Error("This trace has no such slice.");
    return [row, position, bar.start, bar.length];
  }

  /** @param {number} number counts the bars of all rows from 1; 0 is none */
  numbered(number) {
    let [row, position] = [0, number - 1];
    while (position >= this.rows[row].length) position -= this.rows[row++].length;
    return position < 0 ? null : this.spot(row, position);
  }

  /** @param {import("./source.js").Query} query */
  search({ text = "" }) {
    if (text === this.text) return;
    const tests = text ? testsOf(text) : [];
    for (const [row, position] of this.matches) this.rows[row][position].matches = false;
    this.text = text;
    this.matches = [];
    for (const test of tests) {
      const passes = (this.body.names ?? []).map((name, label) => test(name, this.body.labels?.[label][0] ?? ""));
      this.matches = this.body.searched.flatMap((row) => this.rows[row].filter((bar) => passes[bar.label]).map((bar) => this.spot(row, bar.position)));
      if (this.matches.length > 0) break;
    }
    this.matches.sort((a, b) => a[2] - b[2] || a[0] - b[0] || a[1] - b[1]);
    for (const [row, position] of this.matches) this.rows[row][position].matches = true;
  }

  /** @param {import("./source.js").Window} window */
  async bars({ rows, query }) {
    this.search(query);
    return { rows: rows.map((row) => this.rows[row]), links: [] };
  }

  /**
   * A row's details have, for each bar, how many facts and launches it has, and then two numbers for each of those.
   * @param {number} row
   * @param {number} position
   */
  async details(row, position) {
    const [spot, numbers] = [this.spot(row, position), this.body.details[row]];
    let at = 0;
    for (let i = 0; i < position; i++) at += 2 + 2 * (numbers[at] + numbers[at + 1]);
    const pairs = Array.from({ length: numbers[at] + numbers[at + 1] }, (_, i) => numbers.slice(at + 2 + 2 * i, at + 4 + 2 * i));
    const facts = pairs.slice(0, numbers[at]).map(([fact, target]) => {
      const [label, text] = this.body.facts[fact];
      return { label, text, spot: this.numbered(Math.abs(target)), isCause: target < 0 };
    });
    const launched = pairs.slice(numbers[at]).flatMap(([call, number]) => {
      const work = this.numbered(number);
      return work ? [{ name: this.rows[work[0]][work[1]].name, call: this.numbered(call), work }] : [];
    });
    const { name, label, sort, onPath, count } = this.rows[row][position];
    if (count > 1) facts.unshift({ label: "Merged", text: `the longest of ${count} slices, whose span is given`, spot: null, isCause: false });
    return { spot, name: this.body.names[label], short: name, sort, onPath, facts, launched, peers: null, args: null };
  }

  /**
   * @param {number} row
   * @param {{position: number} | {time: number}} wanted
   */
  async neighbour(row, wanted) {
    const bars = this.rows[row];
    return this.spot(row, "time" in wanted ? (nearest(bars, wanted.time)?.position ?? 0) : Math.max(0, Math.min(bars.length - 1, wanted.position)));
  }

  /**
   * @param {import("./source.js").Query} query
   * @param {import("./source.js").Cursor} cursor
   */
  async find(query, { time, row, position }) {
    this.search(query);
    const order = (/** @type {Spot} */ spot) => spot[2] - time || spot[0] - row || spot[1] - position;
    const before = countBefore(this.matches, (spot) => order(spot) >= 0);
    const work = this.matches.map(([r, p]) => this.rows[r][p]).filter((bar) => workSorts.includes(bar.sort));
    return {
      count: this.matches.length, work: work.length, workTime: work.reduce((sum, bar) => sum + bar.busy, 0),
      before, previous: this.matches[before - 1] ?? null, next: this.matches[countBefore(this.matches, (spot) => order(spot) > 0)] ?? null,
    };
  }
}

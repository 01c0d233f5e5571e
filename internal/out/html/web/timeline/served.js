// A track that the server of "kinetrace view" has.

import { ask } from "../server.js";
import { readBars } from "./source.js";

/** @typedef {import("./source.js").Source} Source */
/** @typedef {import("./source.js").Spot} Spot */
/**
 * @typedef {object} Served
 * @property {number[]} ranks of each trace
 * @property {number[]} baseRanks
 * @property {{rank: number, role: string, step: number}[]} opening
 * @property {[change: string, title: string][]} fixes
 * @property {number} budget how many bytes of traces the server keeps
 */
/** @typedef {{start: number, length: number, device: string, step: number | null, cause: string, causeTime: number, name: string, source: string}} Gap */

/** @implements {Source} */
export class ServedSource {
  /** @type {import("./source.js").Bar[]} those of the last answer, which the next replaces */ pool = [];

  /** @param {{trace: number, base?: 1, change?: string}} track */
  constructor(track) {
    this.track = track;
  }

  /**
   * @template T
   * @param {string} question
   * @param {import("../server.js").Parameters} parameters
   * @returns {Promise<T>}
   */
  ask(question, parameters = {}) {
    return ask(question, { ...this.track, ...parameters });
  }

  /** @type {Source["head"]} */
  head() {
    return this.ask("head");
  }

  /** @type {Source["bars"]} */
  async bars({ rows, from, to, grain, query, links }) {
    /** @type {Parameters<typeof readBars>[0] & {links: import("./source.js").Link[] | null}} */
    const packed = await this.ask("bars", { rows: rows.join(), from, to, grain, ...query, links: links ? 1 : undefined });
    return { rows: readBars(packed, this.pool), links: packed.links ?? [] };
  }

  /** @type {Source["details"]} */
  details(row, position) {
    return this.ask("details", { row, position });
  }

  /** @type {Source["neighbour"]} */
  neighbour(row, wanted) {
    return this.ask("neighbour", { row, ...wanted });
  }

  /** @type {Source["find"]} */
  find(query, cursor) {
    return this.ask("find", { ...query, ...cursor });
  }

  /**
   * @param {import("./source.js").Query} query
   * @param {number} from
   * @param {number} to
   * @returns {Promise<Spot | null>}
   */
  longest(query, from, to) {
    return this.ask("longest", { ...query, from, to });
  }

  /**
   * @param {number} call a peer's
   * @returns {Promise<Spot | null>}
   */
  call(call) {
    return this.ask("call", { call });
  }

  /**
   * @param {number} from
   * @param {number} to
   * @returns {Promise<{name: string, title: string, data: import("../table.js").Table}[]>}
   */
  totals(from, to) {
    return this.ask("totals", { from, to });
  }

  /** @returns {Promise<Gap[]>} */
  gaps() {
    return this.ask("gaps");
  }
}

// Searches and sorts a table's rows. A tree stays a tree.

import { shortName } from "./format.js";

/** @typedef {import("./format.js").Name | number | null} Cell */
/** @typedef {{index: number, cells: Cell[], depth: number, children: Row[]}} Row */
/** @typedef {(row: Row) => boolean} Test */

const collator = new Intl.Collator("en", { numeric: true });

/**
 * @param {Cell[][]} rows
 * @param {number[] | null} depths
 */
export function nest(rows, depths) {
  /** @type {Row[][]} */
  const levels = [[]];
  rows.forEach((cells, index) => {
    const row = { index, cells, depth: Math.min(depths?.[index] ?? 0, levels.length - 1), children: [] };
    levels[row.depth].push(row);
    levels.splice(row.depth + 1, Infinity, row.children);
  });
  return levels[0];
}

/**
 * Returns a text as it is searched. Shapes are written with either sign.
 * @param {string} text
 */
export function folded(text) {
  return text.toLowerCase().replaceAll("×", "x");
}

/**
 * Returns a test for the rows that have all the words of a search.
 *
 * A name is shortened to fit wherever it is printed, by dropping its namespaces and some of
 * its arguments. So if no row has the words as they stand, their identifiers are looked for.
 * @param {string} search
 * @param {string[]} texts of the rows, folded
 * @returns {Test}
 */
export function matcher(search, texts) {
  const has = (/** @type {string[]} */ words) => (/** @type {string} */ text) => words.every((word) => text.includes(word));
  const words = folded(search).split(/\s+/);
  const identifiers = folded(search).replace(/ #\d+\s*$/, "").match(/[\p{L}\p{N}_]+/gu);
  const test = has(texts.some(has(words)) ? words : identifiers ?? words);
  return (row) => test(texts[row.index]);
}

/**
 * Absent cells come last in either direction.
 * @param {Cell} a
 * @param {Cell} b
 * @param {number} direction
 */
function compare(a, b, direction) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  if (typeof a === "number" && typeof b === "number") return direction * (a - b);
  return direction * collator.compare(shortName(typeof a === "number" ? String(a) : a), shortName(typeof b === "number" ? String(b) : b));
}

/**
 * Lists the rows that pass a test. In a tree, they come with the rows above them and beneath them.
 * @param {Row[]} rows
 * @param {Test} passes
 * @param {{column: number, direction: number}} order column -1 keeps the order
 * @returns {Row[]}
 */
export function select(rows, passes, order) {
  const { column, direction } = order;
  const ordered = column < 0 ? rows : rows.toSorted((a, b) => compare(a.cells[column], b.cells[column], direction));
  return ordered.flatMap((row) => {
    if (passes(row)) return [row, ...select(row.children, () => true, order)];
    const beneath = select(row.children, passes, order);
    return beneath.length > 0 ? [row, ...beneath] : [];
  });
}

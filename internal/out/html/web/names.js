// The whole names behind the short ones in the tables, so that the timeline finds a pasted name and no other.

/** @type {Map<string, string>} a short name that stands for several has itself */
const wholeNames = new Map();

/** @param {import("./table.js").Table} table */
export function learnNames({ columns, rows }) {
  for (const [short, whole] of rows.flatMap((cells) => cells.filter((_, i) => columns[i].kind === "name")).filter((cell) => Array.isArray(cell))) {
    wholeNames.set(short, (wholeNames.get(short) ?? whole) === whole ? whole : short);
  }
}

/** @param {string} text */
export function wholeName(text) {
  return wholeNames.get(text) ?? text;
}

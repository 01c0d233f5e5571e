// A sortable, searchable table.

import { button, command, el, onWidth } from "./dom.js";
import { bytes, count, duration, figure, fullName, percent, plural } from "./format.js";
import { folded, matcher, nest, select } from "./rows.js";
import { disclosure, instancesLink, link, remember, setting } from "./view.js";

/** @typedef {import("./rows.js").Cell} Cell */
/** @typedef {import("./rows.js").Row} Row */
/** @typedef {{name: string, heading: string, kind: string, bar?: boolean, summed?: boolean}} Column */
/**
 * @typedef {object} Table
 * @property {Column[]} columns
 * @property {Cell[][]} rows
 * @property {number[] | null} depths
 * @property {Cell[] | null} rest the sums of the rows that the file leaves out
 * @property {number} leftOut
 * @property {number} top how many rows to show at first
 * @property {string[] | null} unseen for each row, text that is searched but not shown
 * @property {string} command prints the whole table
 * @property {{section: string, block: string, column: string, keys: string[]} | null} drill leads from each row to its kernels in another table
 * @property {string[]} [instances] in the viewer, the key of each row's on the timeline
 */

/** @type {Record<string, (n: number) => string>} */
const formats = { count, bytes, duration, percent, float: figure };
const textKinds = ["text", "name", "path", "prose"];
const fewRows = 8;
const shortText = 36; // is never wrapped
const pageRows = 200;
const narrow = 640;

/** @param {Column} column */
function headingOf(column) {
  return column.heading.trim() || column.name;
}

/**
 * @param {Cell} cell
 * @param {Column} column
 * @param {number} longest the value of a full bar
 * @param {string} key where the URL keeps whether a long name is open
 */
function cellOf(cell, column, longest, key) {
  const td = el("td", { class: textKinds.includes(column.kind) ? column.kind : "number", "data-heading": headingOf(column) });
  if (td.className !== "number" && String(cell).length < shortText) td.className = "text";
  if (cell === null || cell === "") {
    td.classList.add("absent");
    td.append(cell ?? "–");
  } else if (Array.isArray(cell)) {
    td.append(disclosure(key, {}, cell[0], el("code", {}, cell[1])));
  } else if (typeof cell === "number") {
    td.append((formats[column.kind] ?? String)(cell));
    if (column.bar) {
      const bar = el("i");
      bar.style.width = `${Math.min(100, Math.max(0, (100 * cell) / longest))}%`;
      td.append(el("span", { class: "bar" }, bar));
    }
  } else {
    td.append(cell);
  }
  return td;
}

/**
 * Returns the cells of a row that adds others up, or null if no column can be added up.
 * @param {Row[]} rows
 * @param {Column[]} columns
 * @returns {Cell[] | null}
 */
function sumOf(rows, columns) {
  const label = columns.findIndex((c) => textKinds.includes(c.kind));
  if (label < 0 || !columns.some((c) => c.summed)) return null;
  return columns.map((c, i) => {
    if (i === label) return `(all ${count(rows.length)} found)`;
    return c.summed && rows.some((row) => row.cells[i] !== null) ? rows.reduce((sum, row) => sum + Number(row.cells[i]), 0) : "";
  });
}

/**
 * Reads a choice such as "module:Net/Block": the rows that have that key in the column, or a path beneath it.
 * @param {string} choice
 * @param {Column[]} columns
 */
function scopeOf(choice, columns) {
  const column = columns.findIndex((c) => choice.startsWith(`${c.name}:`));
  if (column < 0) return null;
  const key = choice.slice(columns[column].name.length + 1);
  const keyOf = (/** @type {Cell} */ cell) => (Array.isArray(cell) ? fullName(cell) : String(cell));
  return { label: `${headingOf(columns[column])} ${key}`, has: (/** @type {Row} */ row) => `${keyOf(row.cells[column])}/`.startsWith(`${key}/`) };
}

/**
 * @param {Table} table
 * @param {string} id
 */
export function tableBlock(table, id) {
  const { columns, drill } = table;
  const hasInstances = table.instances?.some(Boolean);
  const tree = nest(table.rows, table.depths);
  const longest = columns.map((c, i) => (c.kind === "percent" ? 100 : table.rows.reduce((most, row) => Math.max(most, Number(row[i]) || 0), 0)));
  const texts = table.rows.map((cells, row) => folded([...cells.filter((_, i) => !(columns[i].kind in formats)).flat(), table.unseen?.[row]].join(" ")));
  const marked = (setting(`${id}.mark`).match(/\d+/g) ?? []).map(Number);
  const body = el("tbody");
  const scope = el("p", { class: "scope" });
  const footer = el("div", { class: "table-footer" });
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search this table", value: setting(`${id}.q`) });
  const headers = columns.map((c) => el("th", { scope: "col", class: textKinds.includes(c.kind) ? "text" : "number" }, button(headingOf(c), () => sortBy(c))));
  let shown = Math.max(table.top, Number(setting(`${id}.rows`)) || 0, ...marked.map((index) => index + 1));

  /** @param {Column} column */
  function sortBy(column) {
    const cycle = column.kind in formats ? [`-${column.name}`, column.name, ""] : [column.name, `-${column.name}`, ""];
    remember(`${id}.sort`, cycle[(cycle.indexOf(setting(`${id}.sort`)) + 1) % cycle.length]);
    draw();
  }

  /** @param {{index: number, cells: Cell[], depth: number}} row its index is -1 if it is a sum */
  function rowOf({ index, cells, depth }) {
    const tds = cells.map((cell, i) => cellOf(cell, columns[i], longest[i], `${id}.whole.${index}.${i}`));
    if (depth > 0) tds[0].style.paddingLeft = `${0.6 + depth}em`;
    if (drill) {
      const key = drill.keys[index];
      tds.push(el("td", { class: "drill" }, key && link("kernels →", drill.section, drill.block, { [`${drill.block}.only`]: `${drill.column}:${key}` })));
    }
    if (hasInstances) {
      const key = table.instances?.[index];
      tds.push(el("td", { class: key ? "drill" : "absent" }, key && instancesLink("Timeline →", key)));
    }
    return el("tr", index < 0 ? { class: "sum" } : marked.includes(index) ? { class: "marked" } : {}, ...tds);
  }

  function draw() {
    const sort = setting(`${id}.sort`);
    const direction = sort.startsWith("-") ? -1 : 1;
    const column = columns.findIndex((c) => c.name === sort.replace("-", ""));
    const only = scopeOf(setting(`${id}.only`), columns);
    const matches = matcher(search.value, texts);
    const rows = select(tree, (row) => matches(row) && (only?.has(row) ?? true), { column, direction });
    const isFiltered = search.value.trim() !== "" || only !== null;
    headers.forEach((th, i) => th.setAttribute("aria-sort", i !== column ? "none" : direction > 0 ? "ascending" : "descending"));
    body.replaceChildren(...rows.slice(0, shown).map(rowOf));
    const sum = isFiltered ? rows.length > 1 && !table.depths && sumOf(rows, columns) : shown >= rows.length && table.rest;
    if (sum) body.append(rowOf({ index: -1, cells: sum, depth: 0 }));
    drawScope(only?.label);
    drawFooter(rows.length, isFiltered);
  }

  /** @param {string | undefined} label */
  function drawScope(label) {
    scope.replaceChildren();
    if (!label) return;
    scope.append(`Only ${label} `, button("Show all", () => {
      remember(`${id}.only`, "");
      draw();
      scroller.focus({ preventScroll: true });
    }));
  }

  /**
   * @param {number} found
   * @param {boolean} isFiltered
   */
  function drawFooter(found, isFiltered) {
    const sentences = [];
    if (isFiltered) sentences.push(`${plural(found, "row")} found.`);
    if (shown < found) sentences.push(`Showing ${count(shown)} of ${plural(found, "row")}.`);
    if (marked.length > 0) sentences.push("The finding's rows are marked.");
    if (table.leftOut > 0) sentences.push(`This page leaves out ${plural(table.leftOut, "more row")}, which searching and sorting do not see.`);
    footer.replaceChildren(el("span", { role: "status" }, sentences.join(" ")));
    if (shown >= found) return;
    footer.prepend(button("Show more", () => {
      shown += pageRows;
      remember(`${id}.rows`, shown);
      draw();
      scroller.focus({ preventScroll: true });
    }));
  }

  search.addEventListener("input", () => {
    remember(`${id}.q`, search.value);
    draw();
  });
  const scroller = el("div", { class: "scroller", tabindex: -1 }, el("table", {}, el("thead", {}, el("tr", {}, ...headers)), body));
  // On a phone, a row that would be cut off wraps onto several lines.
  onWidth(scroller, (width) => {
    scroller.classList.remove("wrapped");
    scroller.classList.toggle("wrapped", width < narrow && scroller.scrollWidth > width);
  });
  draw();
  const source = table.command && disclosure(`${id}.command`, { class: "source" }, "Command",
    command(table.command), el("p", { class: "note" }, "This prints every row. With --format json or csv, it gives every column too."));
  return [(table.rows.length > fewRows || search.value !== "") && search, scope, scroller, el("div", { class: "beneath" }, footer, source)];
}

// Builds the page, and shows one section at a time.

import { button, el } from "./dom.js";
import { heatMapBlock } from "./heatmap.js";
import { icicleBlock } from "./icicle.js";
import { batchesBlock, memoryBlock, stepsBlock } from "./plots.js";
import { findingsBlock, headlinesBlock, missingBlock, partsBlock, warningsBlock } from "./prose.js";
import { rooflineBlock } from "./roofline.js";
import { holdAt } from "./scroll.js";
import { tableBlock } from "./table.js";
import { timelineBlock } from "./timeline.js";
import { disclosure, follow, link, remember, setting } from "./view.js";
import { waterfallBlock } from "./waterfall.js";

/** @typedef {{kind: string, id: string, title: string, notes: string[] | null, folded: boolean, data: unknown}} Block */
/** @typedef {{id: string, title: string, blocks: Block[]}} Section */
/** @typedef {{title: string, subject: string, maker: string, sections: Section[]}} Page */

/** @type {Record<string, (data: never, id: string) => import("./dom.js").Child[]>} */
const builders = {
  headlines: headlinesBlock, missing: missingBlock, warnings: warningsBlock, findings: findingsBlock, parts: partsBlock, table: tableBlock,
  steps: stepsBlock, batches: batchesBlock, heatmap: heatMapBlock, timeline: timelineBlock, icicle: icicleBlock,
  roofline: rooflineBlock, memory: memoryBlock, waterfall: waterfallBlock,
};

/** @type {Page} */
const page = JSON.parse(document.getElementById("data")?.textContent ?? "");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const tabs = page.sections.map((section) => link(section.title, section.id));
const main = el("main");
const themeButton = button("", () => {
  remember("theme", isDark() ? "light" : "dark");
  redraw();
});
let current = page.sections[0];

function isDark() {
  return setting("theme") ? setting("theme") === "dark" : systemIsDark.matches;
}

/** @param {Block} block */
function blockOf({ kind, id, title, notes, folded, data }) {
  const content = [...builders[kind](/** @type {never} */ (data), id), ...(notes ?? []).map((note) => el("p", { class: "note" }, note))];
  const attributes = { class: `block is-${kind}`, tabindex: -1, ...(id && { id }) };
  if (!folded) return el("section", attributes, title && el("h2", {}, title), ...content);
  if (setting("at") === id && !setting(`${id}.open`)) remember(`${id}.open`, "yes");
  return disclosure(`${id}.open`, attributes, el("h2", {}, title), ...content);
}

// Canvases hold their colours, so a change of theme draws everything again.
function draw() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  themeButton.textContent = isDark() ? "Light" : "Dark";
  tabs.forEach((tab, i) => tab.setAttribute("aria-current", page.sections[i] === current ? "page" : "false"));
  main.dataset.section = current.id;
  main.replaceChildren(...current.blocks.map(blockOf));
}

function redraw() {
  const scrolled = scrollY;
  draw();
  holdAt(scrolled);
}

/**
 * @param {string} id
 * @param {number | undefined} scrolled
 */
function goTo(id, scrolled) {
  current = page.sections.find((section) => section.id === id) ?? page.sections[0];
  draw();
  tabs[page.sections.indexOf(current)].scrollIntoView({ block: "nearest", inline: "center" });
  const target = setting("at") ? document.getElementById(setting("at")) : null;
  holdAt(scrolled ?? target ?? 0);
  target?.focus({ preventScroll: true });
}

document.body.append(
  el("header", {}, el("div", {}, el("h1", {}, page.title), el("p", { class: "muted" }, page.subject)), themeButton),
  el("nav", { "aria-label": "Sections" }, el("div", {}, ...tabs)),
  main,
  el("footer", { class: "muted" }, `Made by ${page.maker}. This file is complete in itself, and makes no network request.`));
systemIsDark.addEventListener("change", redraw);
follow(goTo);

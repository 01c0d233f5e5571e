// Builds the page, and shows one section at a time.

import { button, el } from "./dom.js";
import { heatMapBlock } from "./heatmap.js";
import { icicleBlock } from "./icicle.js";
import { learnNames } from "./names.js";
import { batchesBlock, memoryBlock, stepsBlock } from "./plots.js";
import { findingsBlock, headlinesBlock, missingBlock, partsBlock, warningsBlock } from "./prose.js";
import { rooflineBlock } from "./roofline.js";
import { holdAt, scrolledBy } from "./scroll.js";
import { fetchPage, pendingBlock } from "./server.js";
import { tableBlock } from "./table.js";
import { timelineBlock } from "./timeline/block.js";
import { disclosure, follow, link, remember, setting } from "./view.js";
import { waterfallBlock } from "./waterfall.js";

/** @typedef {{kind: string, id: string, title: string, notes: string[] | null, folded: boolean, data: unknown}} Block */
/** @typedef {{id: string, title: string, blocks: Block[]}} Section */
/** @typedef {{title: string, subject: string, maker: string, sections: Section[], partial?: boolean}} Page */

/** @type {Record<string, (data: never, id: string) => import("./dom.js").Child[]>} */
const builders = {
  headlines: headlinesBlock, missing: missingBlock, warnings: warningsBlock, findings: findingsBlock, parts: partsBlock, table: tableBlock,
  steps: stepsBlock, batches: batchesBlock, heatmap: heatMapBlock, timeline: timelineBlock, icicle: icicleBlock,
  roofline: rooflineBlock, memory: memoryBlock, waterfall: waterfallBlock, pending: pendingBlock,
};

/** The offline report has its data in it. The viewer's page has none, and asks its server. */
const embedded = document.getElementById("data")?.textContent;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const main = el("main");
const themeButton = button("", () => {
  remember("theme", isDark() ? "light" : "dark");
  redraw();
});
/** @type {Page} */ let page;
/** @type {Section} */ let current;
/** @type {HTMLElement[]} */ let tabs;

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
  const scrolled = scrolledBy();
  draw();
  holdAt(scrolled);
}

/**
 * @param {string} id
 * @param {number | undefined} scrolled
 */
function goTo(id, scrolled) {
  current = page.sections.find((section) => section.id === (id || (embedded ? "" : "timeline"))) ?? page.sections[0];
  draw();
  tabs[page.sections.indexOf(current)].scrollIntoView({ block: "nearest", inline: "center" });
  const target = setting("at") ? document.getElementById(setting("at")) : null;
  holdAt(scrolled ?? target ?? 0);
  target?.focus({ preventScroll: true });
}

/** @param {Page} given */
function take(given) {
  page = given;
  for (const { kind, data } of page.sections.flatMap((section) => section.blocks)) {
    if (kind === "table") learnNames(/** @type {never} */ (data));
  }
}

/** @param {Page} given */
function start(given) {
  take(given);
  document.body.classList.toggle("viewer", !embedded);
  tabs = page.sections.map((section) => link(section.title, section.id));
  const reach = embedded ? "This file is self-contained, and makes no network requests." : "This page talks only to kinetrace view.";
  document.body.append(
    el("header", {}, el("div", {}, el("h1", {}, page.title), el("p", { class: "muted" }, page.subject)), themeButton),
    el("nav", { "aria-label": "Sections" }, el("div", {}, ...tabs)),
    main,
    el("footer", { class: "muted" }, `Made by ${page.maker}. ${reach}`));
  systemIsDark.addEventListener("change", redraw);
  follow(goTo);
}

/**
 * Takes the viewer's tables, once they have come. A timeline that is in use stays as it is.
 * @param {Page} given
 */
function complete(given) {
  current = given.sections[page.sections.indexOf(current)];
  take(given);
  const timeline = main.querySelector("#step");
  if (!timeline) return scrolledBy() === 0 ? goTo(current.id, undefined) : redraw();
  main.querySelector(".is-pending")?.replaceWith(...current.blocks.filter((block) => block.id !== timeline.id).map(blockOf));
}

if (embedded) start(JSON.parse(embedded));
else fetchPage((/** @type {Page} */ given) => (page ? complete(given) : start(given)));

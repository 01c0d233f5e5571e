// Puts a timeline together, from the excerpts in the file or from a server.

import { button, command, el } from "../dom.js";
import { hueOf, legend } from "../palette.js";
import { embeddedSource } from "./embedded.js";
import { bindKeys, bindPointer } from "./input.js";
import { Panels, keysPanel, selectionPanel } from "./panels.js";
import { Search } from "./search.js";
import { Timeline } from "./timeline.js";
import { gapsPanel, rangePanel } from "./totals.js";
import { Track } from "./track.js";
import { Viewer } from "./viewer.js";
import { whatIfPanel } from "./whatif.js";

/** @typedef {{excerpts?: import("./embedded.js").Excerpt[], command?: string, served?: import("./served.js").Served}} Data */

/** @type {[string, string][]} */
const meanings = [
  ["blue", "compute"], ["orange", "communication"], ["pink", "copy"], ["green", "op"], ["sky", "API call"], ["red", "sync"],
  ["yellow", "data loader"], ["sand", "Python"], ["slate", "annotation"], ["grey", "other"],
];

/** The sorts of a pipeline's passes, which share no track with those above. */
const passes = ["forward", "backward", "input_gradient", "weight_gradient", "overlapped"];

/**
 * @param {Timeline} timeline
 * @param {Search} search
 * @param {import("./embedded.js").Excerpt[]} excerpts
 * @param {HTMLElement} colours gets the legend of what is drawn
 */
async function startExcerpts(timeline, search, excerpts, colours) {
  const sources = await Promise.all(excerpts.map(embeddedSource));
  const sorts = sources.flatMap((source) => source.sorts());
  const drawn = passes.filter((pass) => sorts.includes(pass));
  const used = new Set(sorts.map(hueOf));
  colours.replaceChildren(legend(drawn.length > 0 ? drawn.map((pass) => [hueOf(pass), pass.replaceAll("_", " ")]) : meanings.filter(([hue]) => used.has(hue))));
  timeline.setTracks(sources.map((source, i) => new Track(`r${i}`, source, excerpts[i].head)));
  await timeline.restore(() => timeline.show(timeline.home[0], timeline.home[1]));
  await search.takeText();
}

/**
 * @param {Data} data
 * @param {string} id
 */
export function timelineBlock({ excerpts = [], command: viewCommand, served }, id) {
  const timeline = new Timeline(id);
  const search = new Search(timeline);
  const viewer = served && new Viewer(timeline, search, served);
  const colours = el("div", {}, viewer && legend(meanings));
  const panels = new Panels(timeline, [
    selectionPanel(timeline, (peer) => timeline.attempt(async () => viewer?.showPeer(peer))),
    ...(viewer ? [rangePanel(timeline), gapsPanel(timeline), whatIfPanel(viewer)] : []),
    keysPanel(Boolean(viewer)),
  ], colours);
  const zoom = el("div", { class: "choice zoom", role: "group", "aria-label": "Zoom" },
    button("Zoom in", () => timeline.zoom(2)), button("Zoom out", () => timeline.zoom(0.5)), button(viewer ? "Whole" : "Reset", () => timeline.show(timeline.home[0], timeline.home[1])));
  const { tip, pointedAt } = bindPointer(timeline, Boolean(viewer));
  const root = el("div", { class: viewer ? "timeline served" : "timeline", "aria-busy": "true" },
    el("div", { class: "toolbar" }, ...(viewer?.controls ?? []), zoom, search.element), timeline.message, timeline.scroller, panels.element, tip);
  bindKeys(timeline, viewer ? document : root, pointedAt, {
    "/": () => search.field.select(), n: () => search.go(1), N: () => search.go(-1), "?": () => panels.show(panels.open === "keys" ? "" : "keys"),
    ...(viewer && { m: () => timeline.setRange(timeline.chosenSpan()), "<": () => viewer.moveStep(-1), ">": () => viewer.moveStep(1), r: () => viewer.alignHere() }),
  });

  const panel = timeline.setting("panel");
  // It starts once it is on the page, so that what it does goes into the URL.
  queueMicrotask(() => timeline.attempt(async () => {
    await (viewer ? viewer.start() : startExcerpts(timeline, search, excerpts, colours));
    timeline.addEventListener("choice", () => panels.follow("selection", timeline.chosen));
    timeline.addEventListener("range", () => panels.follow("range", timeline.range));
    timeline.addEventListener("tracks", () => (panels.open === "gaps" || panels.open === "range") && panels.show(panels.open));
    await panels.show(panel || (timeline.chosen ? "selection" : ""));
    if (timeline.chosen && !panel) timeline.scrollTo(timeline.chosen.track.yOf(timeline.chosen.spot[0]));
  }).then(() => root.removeAttribute("aria-busy")));

  const cuts = excerpts.map((excerpt) => excerpt.command).filter(Boolean);
  return [
    root,
    viewCommand && el("p", { class: "note" }, "To browse every step, rank and event:"), viewCommand && command(viewCommand),
    cuts.length > 0 && el("p", { class: "note" }, "To cut this step out for another viewer:"), ...cuts.map(command),
  ];
}

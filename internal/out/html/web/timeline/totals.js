// The viewer's panels that add up a range, and list the idle gaps.

import { button, el } from "../dom.js";
import { duration, percent } from "../format.js";
import { progressLine } from "../server.js";
import { tableBlock } from "../table.js";
import { signedInstant } from "./painter.js";
import { textButton } from "./panels.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */
/** @typedef {import("./panels.js").Panel} Panel */

/** @param {import("./track.js").Track} track */
const servedOf = (track) => /** @type {import("./served.js").ServedSource} */ (track.source);

/**
 * @param {Timeline} timeline
 * @returns {Panel}
 */
export function rangePanel(timeline) {
  const content = async () => {
    const { range, tracks } = timeline;
    if (!range) return [el("p", { class: "muted" }, "Drag across the timeline to total that time.")];
    const choice = el("select", { "aria-label": "Track" }, ...tracks.map((track) => el("option", { value: track.key }, track.title)));
    const tables = el("div", { class: "columns" });
    const draw = async () => {
      const track = tracks.find(({ key }) => key === timeline.setting("totals")) ?? tracks[0];
      const totals = await servedOf(track).totals(Math.round(track.own(range[0])), Math.round(track.own(range[1])));
      choice.value = track.key;
      tables.replaceChildren(...totals.map(({ name, title, data }) =>
        el("section", { class: "is-table", "data-table": name }, el("h3", {}, title), ...tableBlock(data, `${timeline.id}.${name}`))));
    };
    choice.addEventListener("change", () => {
      timeline.remember("totals", choice.value);
      timeline.attempt(draw);
    });
    await draw();
    return [
      el("div", { class: "toolbar" },
        el("p", { class: "readout" }, el("strong", {}, duration(range[1] - range[0])), ` from ${signedInstant(range[0])}. Slices that cross its edges count only the part inside.`),
        tracks.length > 1 && choice, button("Zoom to it", () => timeline.fit(range))),
      tables,
    ];
  };
  return { name: "range", title: "Range", content, waiting: () => progressLine("Adding up") };
}

const listedGaps = 50;

/**
 * @param {Timeline} timeline
 * @returns {Panel}
 */
export function gapsPanel(timeline) {
  const content = async () => {
    const recorded = timeline.tracks.filter((track) => !track.leader);
    const all = await Promise.all(recorded.map(async (track) => (await servedOf(track).gaps()).map((gap) => ({ track, ...gap }))));
    const gaps = all.flat().sort((a, b) => b.length - a.length).slice(0, listedGaps);
    if (gaps.length === 0) return [el("p", { class: "muted" }, "There are no idle gaps, since these traces have no GPU work or no pause in it.")];
    const rows = gaps.map(({ track, start, length, device, step, cause, causeTime, name, source }) => {
      const show = () => {
        timeline.range = [track.onClock(start), track.onClock(start + length)];
        timeline.remember("range", timeline.range.map(Math.round).join("_"));
        timeline.fit(timeline.range);
        timeline.scrollTo(track.y + 24);
      };
      const cells = [`${track.rank}`, device, `${step ?? "–"}`, `${cause.replaceAll("_", " ")} (${percent((100 * causeTime) / length)})`, name || "–", source || "–"];
      return el("tr", {}, el("td", { class: "number" }, textButton(duration(length), show)), ...cells.map((cell, i) => el("td", { class: i < 4 ? "text" : "name" }, cell)));
    });
    const headings = ["idle", "rank", "GPU", "step", "main cause", "in", "source"].map((heading, i) => el("th", { scope: "col", class: i === 0 ? "number" : "text" }, heading));
    return [el("div", { class: "scroller" }, el("table", {}, el("thead", {}, el("tr", {}, ...headings)), el("tbody", {}, ...rows)))];
  };
  return { name: "gaps", title: "Idle gaps", content, waiting: () => progressLine("Finding the longest gaps") };
}

// The tabs beneath the timeline, and the one that describes the chosen slice.

import { button, el } from "../dom.js";
import { change, duration, plural } from "../format.js";
import { keyMeanings } from "./input.js";
import { signedInstant } from "./painter.js";

/** @typedef {import("../dom.js").Child} Child */
/** @typedef {import("./timeline.js").Timeline} Timeline */
/** @typedef {{name: string, title: string, content: () => Child[] | Promise<Child[]>, waiting?: () => Node}} Panel */

export class Panels {
  body = el("div", { class: "panel", tabindex: -1 });
  open = "";
  turn = 0;

  /**
   * @param {Timeline} timeline
   * @param {Panel[]} panels
   * @param {Node} aside goes beside the tabs
   */
  constructor(timeline, panels, aside) {
    this.timeline = timeline;
    this.panels = panels;
    this.tabs = panels.map(({ name, title }) => button(title, () => this.show(this.open === name ? "" : name), { "data-panel": name, "aria-pressed": "false" }));
    this.element = el("div", { class: "panels" }, el("div", { class: "tabs" }, el("div", { class: "choice" }, ...this.tabs), aside), this.body);
    this.body.hidden = true;
  }

  /** @param {string} name "" closes them */
  async show(name) {
    const [turn, panel] = [++this.turn, this.panels.find((p) => p.name === name)];
    const isNew = this.open !== name;
    this.open = panel ? name : "";
    this.timeline.remember("panel", this.open);
    this.tabs.forEach((tab, i) => tab.setAttribute("aria-pressed", String(this.panels[i] === panel)));
    this.body.hidden = !panel;
    if (!panel) return;
    if (panel.waiting && isNew) this.body.replaceChildren(panel.waiting());
    /** @type {Child[]} */
    let content;
    try {
      content = await panel.content();
    } catch (error) {
      content = [el("p", { role: "alert" }, /** @type {Error} */ (error).message)];
    }
    if (turn !== this.turn) return;
    this.body.replaceChildren(el("div", { class: `is-${name}` }, ...content));
    this.body.scrollTop = 0;
  }

  /**
   * Opens a panel that has something new to say, or closes it if it has nothing.
   * @param {string} name
   * @param {unknown} subject
   */
  follow(name, subject) {
    if (subject || this.open === name) this.show(subject ? name : "");
  }
}

/**
 * @param {string} label
 * @param {() => void} action
 */
export function textButton(label, action) {
  return button(label, action, { class: "text" });
}

/** @param {[Child, ...Child[]][]} entries */
export function definitions(entries) {
  return el("dl", {}, ...entries.flatMap(([term, ...meaning]) => [el("dt", {}, term), el("dd", {}, ...meaning)]));
}

const listedPeers = 64;

/**
 * @param {Timeline} timeline
 * @param {(peer: import("./source.js").Peer) => void} showPeer
 * @returns {Panel}
 */
export function selectionPanel(timeline, showPeer) {
  const content = () => {
    const { chosen } = timeline;
    if (!chosen?.details) return [el("p", { class: "readout muted" }, "Click a slice, or use the arrow keys, to see what it belongs to.")];
    const { track, details: { spot, name, short, sort, onPath, facts, launched, peers, args } } = chosen;
    const goTo = (/** @type {string} */ label, /** @type {import("./source.js").Spot} */ other) => textButton(label, () => timeline.reveal(track, other));
    const kind = sort.replaceAll("_", " ");
    const summary = [`${duration(spot[3])} at ${signedInstant(track.onClock(spot[2]))}`, kind, track.laneOf(spot[0]).label];
    if (timeline.tracks.length > 1) summary.push(track.title.split(" · ")[0]);
    if (onPath) summary.push("on the critical path");
    const lastFirst = (peers ?? []).toSorted((a, b) => b.lag - a.lag);
    return [
      el("p", { class: "readout", "aria-live": "polite" }, el("strong", {}, short || kind), ` · ${summary.join(" · ")}`),
      el("div", { class: "columns" },
        facts?.length ? definitions(facts.map((f) => [f.label, f.spot ? goTo(f.text, f.spot) : f.text,
          f.spot && f.isCause && f.spot[2] <= spot[2] && el("span", { class: "muted" }, ` began ${duration(spot[2] - f.spot[2])} earlier`)])) : null,
        launched?.length ? el("div", { class: "launched" }, el("h3", {}, "Its kernels and copies"),
          definitions(launched.map((l) => [duration(l.work[3]), goTo(l.name, l.work)]))) : null,
        lastFirst.length > 0 && el("div", { class: "peers" }, el("h3", {}, `Matched with ${plural(lastFirst.length, "call")}${lastFirst.length > 1 ? ", the latest first" : ""}`),
          definitions(lastFirst.slice(0, listedPeers).map((p) => [textButton(`Rank ${p.rank}`, () => showPeer(p)), `${p.kind}, began ${change(p.lag)}, took ${duration(p.length)}`]))),
        (args || name !== short) && el("div", { class: "args" }, definitions([["name", name], ...(args ?? [])]))),
    ];
  };
  return { name: "selection", title: "Selection", content };
}

/**
 * @param {boolean} inViewer
 * @returns {Panel}
 */
export function keysPanel(inViewer) {
  const shown = keyMeanings.filter(([, , inViewerOnly]) => inViewer || !inViewerOnly);
  const content = () => [
    definitions(shown.map(([keys, meaning]) => [el("span", {}, ...keys.split(" ").map((key) => el("kbd", {}, key))), meaning])),
    el("p", { class: "note" }, "Click the name of a rank or a lane to fold or unfold it. A folded Python lane shows your own innermost frame. " +
      "What lies mostly on the critical path is underlined. Slices narrower than a pixel are shaded by how much of it they fill."),
  ];
  return { name: "keys", title: "Keys", content };
}

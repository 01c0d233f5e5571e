// Finds slices by name, or a row's instances, and goes through them in time order on all tracks.

import { button, el } from "../dom.js";
import { count, duration, plural } from "../format.js";
import { wholeName } from "../names.js";

/** @typedef {import("./track.js").Track} Track */
/** @typedef {import("./source.js").Spot} Spot */

const typingPause = 150;
const belowAllRows = 2 ** 30;

/** @typedef {import("./source.js").Found & {track: Track}} Found */

/**
 * @param {Found[]} all
 * @param {"count" | "work" | "workTime" | "before"} name
 */
function sumOf(all, name) {
  return all.reduce((sum, found) => sum + found[name], 0);
}

/**
 * Words the matches: those recorded, and apart from them those in a base or a prediction.
 * @param {(Found & {hasChosen: boolean})[]} all
 * @param {string} scope
 */
function describe(all, scope) {
  return [...new Set(all.map(({ track }) => track.run))].map((run) => {
    const own = all.filter(({ track }) => track.run === run);
    const [total, work, time] = [sumOf(own, "count"), sumOf(own, "work"), duration(sumOf(own, "workTime"))];
    const amount = own.some((found) => found.hasChosen) ? `${count(sumOf(own, "before") + 1)} of ${count(total)}` : `${count(total)} ${total === 1 ? "match" : "matches"}`;
    const sum = work === 0 ? "" : work === total ? ` · GPU times sum to ${time}` : ` · ${plural(work, "GPU event")}, summing to ${time}`;
    return (run ? `${run}: ${amount}` : amount + scope) + sum;
  }).join("; ");
}

export class Search {
  field = el("input", { type: "search", placeholder: "Search names, or /regex/", "aria-label": "Search the timeline", spellcheck: "false" });
  chip = el("span", { class: "chip" });
  status = el("span", { class: "found", role: "status" });
  /** @type {() => Node | string} what to offer when nothing is found */ otherwise = () => "";
  /** @type {import("./source.js").Query} */ query = {};
  /** says which ranks were searched, if not all */ scope = () => "";
  /** the query that the status is about */ counted = this.query;
  total = 0;
  turn = 0;
  pause = 0;

  /** @param {import("./timeline.js").Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.field.value = timeline.setting("q");
    this.element = el("div", { class: "search" }, this.field,
      button("‹", () => this.go(-1), { "aria-label": "Previous match" }), button("›", () => this.go(1), { "aria-label": "Next match" }), this.chip, this.status);
    this.field.addEventListener("input", () => {
      clearTimeout(this.pause);
      this.pause = setTimeout(() => this.takeText(), typingPause);
    });
    this.field.addEventListener("keydown", async (event) => {
      if (event.key === "Escape") {
        event.preventDefault(); // or the browser would empty the field
        timeline.canvas.focus();
      }
      if (event.key !== "Enter") return;
      if (this.pause) await this.takeText();
      this.go(event.shiftKey ? -1 : 1);
    });
    for (const change of ["tracks", "choice"]) timeline.addEventListener(change, () => this.recount());
  }

  takeText() {
    clearTimeout(this.pause);
    this.pause = 0;
    return this.set({ text: wholeName(this.field.value.trim()) || undefined });
  }

  /**
   * @param {import("./source.js").Query} query
   * @param {string} label of a target
   */
  set(query, label = "") {
    this.timeline.remember("q", query.text ?? "");
    this.timeline.remember("find", query.target ?? "");
    this.chip.replaceChildren(...(label ? [el("span", { title: label }, label), button("×", () => this.set({}), { "aria-label": "Stop showing these" })] : []));
    this.query = query;
    return this.recount();
  }

  /** Asks each track for its matches around the chosen slice or, if that is out of sight, the start of the view. */
  async ask() {
    const { tracks, chosen, from, to } = this.timeline;
    const span = this.timeline.chosenSpan();
    const anchor = chosen && span && span[1] >= from && span[0] <= to ? chosen : null;
    return Promise.all(tracks.map(async (track, i) => {
      // Among slices that start together, those of the upper track come first.
      const isAbove = anchor !== null && i < tracks.indexOf(anchor.track);
      const time = track.own(anchor && span ? span[0] : from);
      const cursor = anchor?.track === track ? { time: anchor.spot[2], row: anchor.spot[0], position: anchor.spot[1] }
        : { time: isAbove ? Math.floor(time) : Math.ceil(time), row: isAbove ? belowAllRows : -1, position: 0 };
      const found = await track.source.find(this.query, cursor);
      // The chosen slice is a match if it is the next from just before itself.
      const following = anchor?.track === track && found.count > 0 && (await track.source.find(this.query, { ...cursor, position: cursor.position - 1 })).next;
      return { track, ...found, hasChosen: Boolean(following && following[0] === cursor.row && following[1] === cursor.position) };
    }));
  }

  async recount() {
    const [turn, { timeline }, query] = [++this.turn, this, this.query];
    const isEmpty = !query.text && !query.target;
    /** @type {(Node | string)[]} */
    let words = [];
    let total = 0;
    if (!isEmpty && query !== this.counted) this.status.replaceChildren("Searching…");
    try {
      const all = isEmpty ? [] : await this.ask();
      total = sumOf(all, "count");
      if (!isEmpty) words = total > 0 ? [describe(all, this.scope())] : ["No match ", this.otherwise()];
    } catch (error) {
      words = [/** @type {Error} */ (error).message];
    }
    if (turn !== this.turn) return;
    [this.total, this.counted] = [total, query];
    this.status.replaceChildren(...words);
    [timeline.query, timeline.highlights] = [total > 0 ? query : {}, total > 0];
    timeline.redraw();
  }

  /** @param {1 | -1} direction */
  go(direction) {
    const { timeline } = this;
    if (!this.query.text && !this.query.target) return Promise.resolve();
    return timeline.attempt(async () => {
      const side = direction > 0 ? "next" : "previous";
      const candidates = (/** @type {{track: Track, next: Spot | null, previous: Spot | null}[]} */ all) =>
        all.flatMap(({ track, [side]: spot }) => (spot ? [{ track, spot, time: track.onClock(spot[2]) }] : [])).sort((a, b) => a.time - b.time);
      let found = candidates(await this.ask());
      if (found.length === 0) {
        const end = { time: -direction * 2 ** 52, row: 0, position: 0 };
        found = candidates(await Promise.all(timeline.tracks.map(async (track) => ({ track, ...(await track.source.find(this.query, end)) }))));
      }
      const wanted = found.at(direction > 0 ? 0 : -1);
      if (wanted) await timeline.reveal(wanted.track, wanted.spot);
    });
  }
}

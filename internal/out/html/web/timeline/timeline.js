// The state of a timeline: its tracks, the time in view, and what is chosen. The URL keeps all of it.

import { el } from "../dom.js";
import { remember, setting } from "../view.js";
import { Painter, headerHeight, paletteOf } from "./painter.js";
import { rowHeight, titleHeight } from "./track.js";

/** @typedef {import("./source.js").Spot} Spot */
/** @typedef {import("./track.js").Track} Track */
/** @typedef {{track: Track, spot: Spot, details: import("./source.js").Details | null}} Choice */

const shortest = 20; // ns
/** Bars are fetched for this much beyond the screen, so that a pan shows no gap. */
const [spareShare, sparePixels] = [0.25, 150];

/** Sends "view", "tracks", "choice" and "range" when those change. */
export class Timeline extends EventTarget {
  /** @type {Track[]} */ tracks = [];
  /** @type {Choice | null} */ chosen = null;
  /** @type {[number, number] | null} */ range = null;
  /** @type {import("./source.js").Query} */ query = {};
  /** Whether the query has matches, so that all else is dimmed. */
  highlights = false;
  home = [0, 1];
  bounds = [0, 1];
  from = 0;
  to = 1;
  width = 0;
  height = 0;
  frame = 0;
  colours = paletteOf();

  canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": "Timeline. Press ? for its keys." });
  content = el("div", {}, this.canvas);
  scroller = el("div", { class: "stage", tabindex: -1 }, this.content);
  message = el("div", { class: "message", role: "status" });

  /** @param {string} id starts the keys of its settings */
  constructor(id) {
    super();
    this.id = id;
    this.toggled = new Set(this.setting("folds").split("_").filter(Boolean));
    this.scroller.addEventListener("scroll", () => {
      this.remember("top", Math.round(this.scroller.scrollTop));
      this.redraw();
    });
    const observer = new ResizeObserver(() => (this.scroller.isConnected ? this.redraw() : observer.disconnect()));
    observer.observe(this.scroller);
  }

  /** @param {string} name */
  setting(name) {
    return setting(`${this.id}.${name}`);
  }

  /**
   * Returns a setting that is two ascending times.
   * @param {string} name
   * @returns {[number, number] | null}
   */
  span(name) {
    const [from, to] = this.setting(name).split("_").map(Number);
    return Number.isFinite(from) && Number.isFinite(to) && from < to ? [from, to] : null;
  }

  /**
   * An answer can come after the reader has left, and must not change the next page's URL.
   * @param {string} name
   * @param {string | number} value
   */
  remember(name, value) {
    if (this.scroller.isConnected) remember(`${this.id}.${name}`, value);
  }

  /**
   * Runs an action, and tells the reader if it fails.
   * @param {() => unknown} action
   */
  async attempt(action) {
    try {
      await action();
    } catch (error) {
      this.say(/** @type {Error} */ (error).message);
    }
  }

  /** @param {string | Node} message */
  say(message) {
    this.message.replaceChildren(message);
  }

  /** @param {"view" | "tracks" | "choice" | "range"} change */
  announce(change) {
    this.dispatchEvent(new Event(change));
    this.redraw();
  }

  get gutter() {
    return this.width < 600 ? 96 : 160;
  }

  /** @param {number} time */
  xOf(time) {
    return this.gutter + ((time - this.from) * (this.width - this.gutter)) / (this.to - this.from);
  }

  /** @param {number} x */
  timeAt(x) {
    return this.from + ((x - this.gutter) * (this.to - this.from)) / (this.width - this.gutter);
  }

  /** @param {number} time */
  xOnMap(time) {
    return this.gutter + ((time - this.home[0]) * (this.width - this.gutter)) / (this.home[1] - this.home[0]);
  }

  /** @param {Track[]} tracks */
  setTracks(tracks) {
    this.tracks = tracks;
    if (this.chosen && !tracks.includes(this.chosen.track)) this.clearChoice();
    this.align(this.alignedAt);
    this.layOut();
    this.announce("tracks");
  }

  layOut() {
    let y = 0;
    for (const track of this.tracks) {
      track.layOut(y, this.tracks, this.toggled);
      y = track.bottom;
    }
    this.content.style.height = `${headerHeight + y + 2}px`;
    this.redraw();
  }

  /** @param {string} key of a track or a lane */
  toggle(key) {
    if (!this.toggled.delete(key)) this.toggled.add(key);
    this.remember("folds", [...this.toggled].join("_"));
    this.layOut();
  }

  /** Returns the steps of the first rank, which can have several traces. */
  steps() {
    return this.tracks.filter((track) => !track.leader && track.rank === this.tracks[0].rank).flatMap((track) => track.head.steps.map((step) => ({ track, step })));
  }

  /** Returns the position, in steps(), of the one in the middle of the view or the last before that. */
  stepInView() {
    return Math.max(0, this.steps().findLastIndex(({ track, step }) => track.onClock(step[1]) <= (this.from + this.to) / 2));
  }

  get alignedAt() {
    return Number(this.setting("align"));
  }

  /**
   * Moves each base or predicted track so that a step starts when its leader's does.
   * @param {number} number
   */
  align(number) {
    for (const track of this.tracks) {
      const theirs = track.leader?.stepLike(track.leader, number);
      if (!track.leader || !theirs) continue;
      track.offset = track.leader.onClock(theirs[1]) - (track.stepLike(track.leader, theirs[0])?.[1] ?? 0) * track.head.rate;
    }
    this.remember("align", number);
    const cover = (/** @type {"home" | "span"} */ name) => {
      const times = this.tracks.flatMap((track) => track.head[name].map((time) => track.onClock(time)));
      return [Math.floor(Math.min(...times)), Math.max(Math.ceil(Math.max(...times)), Math.min(...times) + shortest)];
    };
    this.home = cover("home");
    const [first, last] = cover("span");
    this.bounds = [Math.min(first, this.home[0]), Math.max(last, this.home[1])];
    this.redraw();
  }

  /** @param {number} position in steps() */
  showStep(position) {
    const found = this.steps()[position];
    if (!found) return this.show(this.home[0], this.home[1]);
    this.align(found.step[0]);
    const [start, end] = [found.step[1], found.step[1] + found.step[2]].map((time) => found.track.onClock(time));
    let [from, to] = [start, end];
    for (const track of this.tracks) {
      const step = track.leader ? track.stepLike(track.leader, found.step[0]) : track.head.steps.find(([number]) => number === found.step[0]);
      // A rank whose clock is far off would leave nothing to be seen.
      if (!step || Math.abs(track.onClock(step[1]) - start) > 8 * (end - start)) continue;
      [from, to] = [Math.min(from, track.onClock(step[1])), Math.max(to, track.onClock(step[1] + step[2]))];
    }
    this.show(from - (to - from) / 100, to + (to - from) / 100);
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const [first, last] = this.bounds;
    const length = Math.round(Math.min(last - first, Math.max(shortest, to - from)));
    this.from = Math.round(Math.min(last - length, Math.max(first, (from + to - length) / 2)));
    this.to = this.from + length;
    this.remember("zoom", `${this.from}_${this.to}`);
    this.announce("view");
  }

  /**
   * @param {number} factor above 1 zooms in
   * @param {number} fixed the time that stays where it is
   */
  zoom(factor, fixed = this.focus()) {
    factor = Math.min(factor, (this.to - this.from) / shortest);
    this.show(fixed - (fixed - this.from) / factor, fixed + (this.to - fixed) / factor);
  }

  /** @param {number} share of the view */
  pan(share) {
    const by = share * (this.to - this.from);
    this.show(this.from + by, this.to + by);
  }

  /** @returns {[number, number] | null} */
  chosenSpan() {
    if (!this.chosen) return null;
    const { track, spot } = this.chosen;
    return [track.onClock(spot[2]), track.onClock(spot[2] + spot[3])];
  }

  /** Returns the middle of what is visible of the chosen slice, or else of the view. */
  focus() {
    const [start, end] = this.chosenSpan() ?? [this.from, this.to];
    return end < this.from || start > this.to ? (this.from + this.to) / 2 : (Math.max(start, this.from) + Math.min(end, this.to)) / 2;
  }

  /** @param {[number, number] | null} span */
  fit(span) {
    if (span) this.show(span[0] - (span[1] - span[0]) / 4, span[1] + (span[1] - span[0]) / 4);
  }

  /** @param {[number, number] | null} range */
  setRange(range) {
    this.range = range && [Math.round(range[0]), Math.round(range[1])];
    this.remember("range", this.range?.join("_") ?? "");
    this.announce("range");
  }

  clearChoice() {
    this.chosen = null;
    this.remember("chosen", "");
    this.announce("choice");
  }

  /**
   * @param {Track} track
   * @param {Spot} spot
   */
  choose(track, spot) {
    /** @type {Choice} */
    const choice = (this.chosen = { track, spot, details: null });
    this.remember("chosen", [track.key, spot[0], spot[1]].join("_"));
    this.redraw();
    return this.attempt(async () => {
      const details = await track.source.details(spot[0], spot[1]);
      if (this.chosen !== choice) return;
      Object.assign(choice, { details, spot: details.spot });
      this.announce("choice");
    });
  }

  /**
   * Chooses a slice, and moves the view no more than it takes to see it.
   * @param {Track} track
   * @param {Spot} spot
   * @param {boolean} magnify zooms in if it is too fine to be seen
   */
  async reveal(track, spot, magnify = true) {
    const [row] = spot;
    if (track.laneOf(row).shown === 0) this.toggle(track.key);
    if (track.laneOf(row).folded && row > track.laneOf(row).first) this.toggle(track.laneOf(row).key);
    const chosen = this.choose(track, spot);
    const [start, end] = this.chosenSpan() ?? [0, 0];
    const isTooFine = magnify && end > start && (end - start) * 400 < this.to - this.from;
    const length = isTooFine ? 40 * (end - start) : this.to - this.from;
    if (isTooFine || end < this.from || start > this.to) {
      const middle = Math.min((start + end) / 2, start + length / 4);
      this.show(middle - length / 2, middle + length / 2);
    }
    await chosen;
    this.scrollTo(track.yOf(row));
  }

  /** @param {number} y of a row that is to be in sight */
  scrollTo(y) {
    const { scrollTop, clientHeight } = this.scroller;
    if (y < scrollTop + titleHeight || y + rowHeight > scrollTop + clientHeight - headerHeight) this.scroller.scrollTop = y - clientHeight / 3;
  }

  /** Shows what the URL has, or else calls start. @param {() => void} start */
  async restore(start) {
    const [zoom, top] = [this.span("zoom"), Number(this.setting("top"))];
    if (zoom) this.show(...zoom);
    else start();
    this.range = this.span("range");
    if (this.range) this.announce("range");
    const [key, row, position] = this.setting("chosen").split("_");
    const track = this.tracks.find((t) => t.key === key);
    if (track) await this.attempt(async () => this.choose(track, (await track.source.details(Number(row), Number(position))).spot));
    this.scroller.scrollTop = top;
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      [this.width, this.height] = [this.scroller.clientWidth, this.scroller.clientHeight];
      if (this.width <= this.gutter || this.tracks.length === 0) return;
      for (const track of this.tracks) this.fetch(track);
      new Painter(this).paint();
      this.scroller.setAttribute("aria-busy", String(this.tracks.some((track) => track.asking)));
    });
  }

  /**
   * Asks for a track's bars on screen, unless it has them or is still waiting for others. Until they come, the last ones are drawn.
   * @param {Track} track
   */
  fetch(track) {
    const top = Math.floor(this.scroller.scrollTop / sparePixels) * sparePixels;
    const rows = track.rowsWithin(top - sparePixels, top + this.height + 2 * sparePixels);
    const [length, pixels] = [this.to - this.from, this.width - this.gutter];
    const [from, to] = [Math.floor(track.own(this.from - spareShare * length)), Math.ceil(track.own(this.to + spareShare * length))];
    const links = track.run !== "predicted" && this.tracks.some((other) => other.run === track.run && other.rank !== track.rank);
    const window = { rows, from, to, grain: Math.floor((1.5 * length) / pixels), query: this.query, links };
    const asked = JSON.stringify(rows.length > 0 && window);
    if (track.asking || track.asked === asked) return;
    [track.asking, track.asked] = [true, asked];
    this.attempt(async () => {
      const answer = rows.length > 0 ? await track.source.bars(window) : { rows: [], links: [] };
      track.bars = new Map(rows.map((row, i) => [row, answer.rows[i]]));
      track.links = answer.links;
    }).then(() => {
      track.asking = false;
      this.redraw();
    });
  }
}

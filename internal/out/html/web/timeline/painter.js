// Paints what is on screen of a timeline.

import { fitted, font, prepare, roundStep } from "../canvas.js";
import { duration, instant } from "../format.js";
import { colour, distinctHues, hueOf } from "../palette.js";
import { countBefore } from "./source.js";
import { rowHeight, titleHeight } from "./track.js";

/** @typedef {import("./source.js").Bar} Bar */
/** @typedef {import("./source.js").Spot} Spot */
/** @typedef {import("./track.js").Track} Track */

/** The map of the whole lies above the ruler, and the tracks scroll beneath both. */
export const mapHeight = 14;
export const headerHeight = mapHeight + 22;
const faintest = 0.25;
const dimmed = 0.22;
const mostLinks = 200;

export function paletteOf() {
  return Object.fromEntries([...distinctHues, "grey", "ink", "muted", "line", "on-hue", "card", "neutral", "accent", "wash"].map((name) => [name, colour(name)]));
}

/** @param {number} ns */
export function signedInstant(ns) {
  return (ns <= -1 ? "−" : "") + instant(Math.abs(ns));
}

export class Painter {
  /** @param {import("./timeline.js").Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.pen = prepare(timeline.canvas, timeline.width, timeline.height);
    this.colours = timeline.colours;
    this.width = timeline.width;
    this.gutter = timeline.gutter;
    this.up = timeline.scroller.scrollTop - headerHeight;
  }

  paint() {
    const { timeline, pen, up } = this;
    const tracks = timeline.tracks.filter((track) => track.bottom > up && track.y < up + timeline.height);
    const ticks = this.ticks();
    for (const tick of ticks) this.fill("line", Math.round(timeline.xOf(tick)), 0, 1, timeline.height);
    for (const track of tracks) {
      for (const row of track.rowsWithin(up, up + timeline.height)) this.row(track, track.bars.get(row) ?? [], track.yOf(row) - up);
      this.labels(track);
    }
    pen.save();
    pen.beginPath();
    pen.rect(this.gutter, 0, this.width, timeline.height);
    pen.clip();
    this.links();
    this.choice();
    pen.restore();
    this.header(ticks);
    this.range();
  }

  /**
   * @param {string} hue
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  fill(hue, x, y, width, height) {
    this.pen.fillStyle = this.colours[hue];
    this.pen.fillRect(x, y, width, height);
  }

  /**
   * @param {string} hue
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  text(hue, text, x, y, width) {
    this.pen.fillStyle = this.colours[hue];
    this.pen.fillText(fitted(this.pen, text, width), x, y);
  }

  ticks() {
    const { from, to } = this.timeline;
    const finest = roundStep((to - from) / 20);
    const room = 30 + this.pen.measureText(signedInstant(Math.round(to / finest) * finest)).width;
    const step = roundStep(((to - from) * Math.max(90, room)) / (this.width - this.gutter));
    return Array.from({ length: Math.floor(to / step) - Math.ceil(from / step) + 1 }, (_, i) => (Math.ceil(from / step) + i) * step);
  }

  /** @param {number[]} ticks */
  header(ticks) {
    const { timeline, gutter, width } = this;
    this.fill("card", 0, 0, width, headerHeight);
    this.fill("neutral", gutter, 0, width - gutter, mapHeight);
    let last = -Infinity;
    for (const { track, step } of timeline.steps()) {
      const x = Math.round(timeline.xOnMap(track.onClock(step[1])));
      if (x - last >= 4) this.fill("grey", (last = x), 0, 1, mapHeight);
    }
    const [left, right] = [timeline.from, timeline.to].map((t) => Math.min(width - 2, Math.max(gutter, timeline.xOnMap(t))));
    this.fill("wash", left, 0, right - left, mapHeight);
    for (const x of [left, right]) this.fill("accent", x, 0, 2, mapHeight);
    this.text("muted", `${duration(timeline.home[1] - timeline.home[0])} total`, 4, mapHeight / 2, gutter - 4);
    this.text("muted", `${duration(timeline.to - timeline.from)} shown`, 4, headerHeight - 10, gutter - 4);
    for (const tick of ticks) {
      const [x, text] = [Math.round(timeline.xOf(tick)), signedInstant(tick)];
      this.fill("grey", x, mapHeight + 5, 1, headerHeight - mapHeight - 5);
      if (x + this.pen.measureText(text).width + 4 < width) this.text("muted", text, x + 4, headerHeight - 10, width);
    }
    this.fill("line", 0, headerHeight - 1, width, 1);
  }

  /** @param {Track} track */
  labels(track) {
    const { pen, width } = this;
    for (const lane of track.lanes.filter(({ shown }) => shown > 0)) {
      const y = lane.y - this.up;
      this.fill("line", 0, y + lane.shown * rowHeight + 1, width, 1);
      // The label of a tall lane stays in sight.
      const middle = Math.min(Math.max(y, headerHeight + titleHeight), y + (lane.shown - 1) * rowHeight) + rowHeight / 2;
      if (lane.rows > 1) this.text("muted", lane.folded ? "▸" : "▾", 2, middle, 20);
      this.text("muted", lane.label, 13, middle, this.gutter - 15);
    }
    const y = Math.min(Math.max(track.y - this.up, headerHeight), track.bottom - this.up - titleHeight);
    this.fill("neutral", 0, y, width, titleHeight - 3);
    this.text("muted", track.folded ? "▸" : "▾", 2, y + 11, 20);
    pen.font = `600 ${font.replace("11px", "12px")}`;
    this.text("ink", track.title, 13, y + 11, width - 13);
    const x = 25 + pen.measureText(track.title).width;
    pen.font = font;
    this.text("muted", track.head.note, x, y + 11, Math.max(0, width - x));
  }

  /**
   * Returns where a span of a track begins and ends. Canvases cannot draw far beyond their edges.
   * @param {Track} track
   * @param {number} start
   * @param {number} length
   */
  edges(track, start, length, margin = 0) {
    const x = (/** @type {number} */ time) => Math.min(this.width + margin, Math.max(this.gutter - margin, this.timeline.xOf(track.onClock(time))));
    return [x(start), x(start + length)];
  }

  /**
   * Rounding each speck up to a pixel would make a busy GPU look idle, and an idle one busy. So specks add up, and are shaded.
   * @param {Track} track
   * @param {Bar[]} bars
   * @param {number} y
   */
  row(track, bars, y) {
    const [from, to] = [track.own(this.timeline.from), track.own(this.timeline.to)];
    const perNs = (this.width - this.gutter) / (to - from);
    /** @type {Bar | null} */
    let speck = null;
    let [pixel, filled] = [0, 0];
    const flush = () => speck && this.box(speck, pixel, y, 1, speck.length === 0 ? 1 : filled);
    for (let i = countBefore(bars, (bar) => bar.start + bar.length >= from); i < bars.length && bars[i].start <= to; i++) {
      const bar = bars[i];
      const x = this.gutter + Math.max(0, bar.start - from) * perNs;
      const width = Math.min(this.width, this.gutter + (bar.start + bar.length - from) * perNs) - x;
      if (width >= 1) {
        const alpha = this.box(bar, x, y, width > 4 ? width - 0.5 : width, bar.busy === 0 ? 1 : bar.busy / bar.length);
        if (width > 28) this.label(bar, x, y, width, alpha);
        continue;
      }
      if (!speck || Math.floor(x) !== pixel) {
        flush();
        [speck, pixel, filled] = [bar, Math.floor(x), 0];
      }
      filled += bar.busy * perNs;
      if (bar.matches === speck.matches ? bar.length > speck.length : bar.matches) speck = bar;
    }
    flush();
    this.pen.globalAlpha = 1;
  }

  /**
   * Returns how opaque it was drawn.
   * @param {Bar} bar
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} filled
   */
  box(bar, x, y, width, filled) {
    const shade = Math.min(1, Math.max(faintest, filled));
    const alpha = bar.matches ? 1 : this.timeline.highlights ? dimmed * shade : shade;
    this.pen.globalAlpha = alpha;
    // The greys of waiting are too pale to stand out as matches.
    this.fill(bar.matches && hueOf(bar.sort) === "grey" ? "red" : hueOf(bar.sort), x, y, width, rowHeight - 1);
    if (bar.onPath) this.fill("ink", x, y + rowHeight - 3, width, 2);
    return alpha;
  }

  /**
   * @param {Bar} bar
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} alpha of its box
   */
  label(bar, x, y, width, alpha) {
    const name = bar.name || bar.sort.replaceAll("_", " ");
    this.pen.globalAlpha = 1;
    this.text(alpha < 0.6 ? "muted" : "on-hue", bar.count > 1 ? `${name} and ${bar.count - 1} more` : name, x + 3, y + rowHeight / 2 - 0.5, width - 6);
  }

  /** Joins the ends of each collective or message on the ranks that are stacked: those of the base run if it has the selection. */
  links() {
    const { pen, timeline } = this;
    /** @type {Map<string, [x: number, y: number, left: number][]>} */
    const joined = new Map();
    let chosen = "";
    for (const track of timeline.tracks.filter(({ run }) => run === (timeline.chosen?.track.run === "base" ? "base" : ""))) {
      for (const { row, position, key } of track.links) {
        const bars = track.bars.get(row) ?? [];
        const bar = bars[countBefore(bars, (b) => b.position >= position)];
        const [left, right] = this.edges(track, bar.start, bar.length, 5000);
        joined.set(key, [...(joined.get(key) ?? []), [right, track.yOf(row) - this.up + rowHeight / 2, left]]);
        if (timeline.chosen?.track === track && timeline.chosen.spot[0] === row && timeline.chosen.spot[1] === position) chosen = key;
      }
    }
    const shared = [...joined].filter(([, ends]) => ends.length > 1 && ends.some(([x, , left]) => x > this.gutter && left < this.width));
    for (const [key, ends] of shared.filter(([k]) => k === chosen || shared.length <= mostLinks)) {
      pen.beginPath();
      // It runs between the first bar and the last, clear of their names.
      ends[0][1] += rowHeight / 2 - 1;
      ends[ends.length - 1][1] -= rowHeight / 2;
      for (const [x, y] of ends) pen.lineTo(x, y);
      if (key === chosen) for (const [, y, left] of ends.toReversed()) pen.lineTo(left, y);
      if (key === chosen) pen.closePath();
      pen.strokeStyle = pen.fillStyle = this.colours[key === chosen ? "accent" : "orange"];
      pen.globalAlpha = key === chosen ? 1 : 0.55;
      pen.stroke();
      pen.globalAlpha = 0.12;
      if (key === chosen) pen.fill();
    }
    pen.globalAlpha = 1;
  }

  choice() {
    if (!this.timeline.chosen) return;
    const { track, spot, details } = this.timeline.chosen;
    for (const fact of details?.facts ?? []) {
      if (fact.spot) this.outline(track, fact.spot, "accent", 1.5);
      if (fact.spot && fact.isCause) this.arrow(track, fact.spot, spot);
    }
    const launched = details?.launched ?? [];
    for (const { call, work } of launched) {
      this.outline(track, work, "accent", 1.5);
      this.pen.globalAlpha = launched.length > 20 ? 0.3 : 1;
      this.arrow(track, call ?? spot, work);
      this.pen.globalAlpha = 1;
    }
    this.outline(track, spot, "ink", 2);
  }

  /**
   * @param {Track} track
   * @param {Spot} spot
   * @param {string} hue
   * @param {number} thickness
   */
  outline(track, [row, , start, length], hue, thickness) {
    const lane = track.laneOf(row);
    if (row >= lane.first + lane.shown) return;
    const [x, right] = this.edges(track, start, length, 10);
    this.pen.strokeStyle = this.colours[hue];
    this.pen.lineWidth = thickness;
    this.pen.strokeRect(x - 0.5, track.yOf(row) - this.up - 0.5, right - x + 1, rowHeight);
  }

  /**
   * @param {Track} track
   * @param {Spot} from
   * @param {Spot} to
   */
  arrow(track, from, to) {
    const { pen } = this;
    // A launch is left at its start, and work that was waited for at its end.
    const [[x], [tip]] = [this.edges(track, from[2] + from[3] <= to[2] ? from[2] + from[3] : from[2], 0, 3000), this.edges(track, to[2], 0, 3000)];
    const [y, end] = [from, to].map(([row]) => track.yOf(row) - this.up + rowHeight / 2);
    const bend = Math.max(24, Math.min(160, Math.abs(tip - x) / 2));
    pen.strokeStyle = pen.fillStyle = this.colours.ink;
    pen.lineWidth = 1.25;
    pen.beginPath();
    pen.moveTo(x, y);
    pen.bezierCurveTo(x + bend, y, tip - bend, end, tip - 5, end);
    pen.stroke();
    pen.beginPath();
    for (const [right, down] of [[0, 0], [-7, -4], [-7, 4]]) pen.lineTo(tip + right, end + down);
    pen.fill();
  }

  range() {
    const { timeline, pen } = this;
    if (!timeline.range) return;
    const [left, right] = timeline.range.map((t) => Math.min(this.width + 2, Math.max(this.gutter, timeline.xOf(t))));
    if (right <= this.gutter || left > this.width) return;
    this.fill("wash", left, mapHeight, right - left, timeline.height);
    for (const x of [left, right]) this.fill("accent", x, mapHeight, 1, timeline.height);
    const text = duration(timeline.range[1] - timeline.range[0]);
    const width = pen.measureText(text).width + 12;
    const x = Math.min(this.width - width, (left + right - width) / 2);
    this.fill("accent", x, mapHeight + 3, width, 16);
    this.text("card", text, x + 6, mapHeight + 11.5, width);
  }
}

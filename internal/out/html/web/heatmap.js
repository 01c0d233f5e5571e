// Ranks by steps. Colour is the distance from the step's median, so one odd rank shows among thousands.

import { Viewport, onKeys, prepare, readout, roundStep } from "./canvas.js";
import { choice, el, onWidth } from "./dom.js";
import { change, duration } from "./format.js";
import { colour } from "./palette.js";
import { chosenIndex, remember, setting } from "./view.js";

/**
 * @typedef {object} Heat
 * @property {number[]} ranks
 * @property {string[]} steps
 * @property {{label: string, times: number[][]}[]} measures by step, then rank
 * @property {number[]} late the ranks of the verdict
 * @property {number} floor the least distance that gets the full colour
 */

const left = 76;
const top = 32;
const leastCell = 5;

/** @param {number[]} values */
function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

class HeatMap {
  canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": "Heat map of ranks by steps. Arrows move, plus and minus zoom." });
  text = readout();
  scale = el("div", { class: "scale" });
  width = 0;
  /** @type {number[][]} */ times = [];
  /** @type {number[]} */ medians = [];
  full = 1;

  /**
   * @param {Heat} heat
   * @param {string} id
   */
  constructor(heat, id) {
    this.heat = heat;
    this.rowHeight = Math.max(2, Math.min(36, Math.floor(480 / heat.steps.length)));
    this.view = new Viewport(`${id}.zoom`, heat.ranks.length, 8, () => this.draw());
    this.id = id;
    this.at = {
      rank: chosenIndex(`${id}.rank`, heat.ranks.length, Math.max(0, heat.ranks.indexOf(heat.late[0]))),
      step: chosenIndex(`${id}.step`, heat.steps.length),
    };
  }

  /** How many ranks share a cell. */
  get band() {
    return Math.ceil(this.view.length / Math.max(1, Math.floor((this.width - left) / leastCell)));
  }

  /** @param {number} rank a position in ranks */
  xOf(rank) {
    return left + ((rank - this.view.from) / this.view.length) * (this.width - left);
  }

  /** @param {number} x */
  rankAt(x) {
    return this.view.from + ((x - left) / (this.width - left)) * this.view.length;
  }

  /** @param {number} index */
  measure(index) {
    this.times = this.heat.measures[index].times;
    this.medians = this.times.map(median);
    this.full = this.times.reduce((most, row, step) => row.reduce((m, t) => Math.max(m, Math.abs(t - this.medians[step])), most), this.heat.floor);
    this.scale.replaceChildren(change(-this.full), el("i"), `${change(this.full)} from the median rank`);
    this.draw();
  }

  chooseOddest() {
    let most = 0;
    this.times.forEach((row, step) => row.forEach((time, rank) => {
      const distance = Math.abs(time - this.medians[step]);
      if (distance > most) [most, this.at] = [distance, { rank, step }];
    }));
  }

  /**
   * Returns the cell that holds a rank, and its member that is furthest from the median.
   * @param {number} rank
   * @param {number} step
   */
  cell(rank, step) {
    const from = rank - ((rank - this.view.from) % this.band);
    const to = Math.min(from + this.band, this.view.to);
    const distance = (/** @type {number} */ r) => Math.abs(this.times[step][r] - this.medians[step]);
    let odd = from;
    for (let r = from + 1; r < to; r++) if (distance(r) > distance(odd)) odd = r;
    return { from, to, odd };
  }

  /**
   * @param {number} rank
   * @param {number} step
   */
  moveTo(rank, step) {
    const within = (/** @type {number} */ n, /** @type {number} */ length) => Math.min(length - 1, Math.max(0, Math.floor(n)));
    this.at = { rank: within(rank, this.heat.ranks.length), step: within(step, this.heat.steps.length) };
    this.view.reveal(this.at.rank);
    this.at.rank = this.cell(this.at.rank, this.at.step).odd;
    remember(`${this.id}.rank`, String(this.at.rank));
    remember(`${this.id}.step`, this.at.step);
    this.draw();
  }

  draw() {
    if (this.width === 0) return;
    const pen = prepare(this.canvas, this.width, top + this.rowHeight * this.heat.steps.length + 2);
    const [less, more, ink, neutral] = ["less", "more", "ink", "neutral"].map(colour);
    pen.textAlign = "center";
    this.times.forEach((row, step) => {
      for (let rank = this.view.from; rank < this.view.to; rank += this.band) {
        const { from, to, odd } = this.cell(rank, step);
        const [x, y, w, h] = this.box(from, to, step);
        const strength = (row[odd] - this.medians[step]) / this.full;
        pen.fillStyle = neutral;
        pen.fillRect(x, y, w, h);
        pen.globalAlpha = Math.abs(strength);
        pen.fillStyle = strength < 0 ? less : more;
        pen.fillRect(x, y, w, h);
        pen.globalAlpha = 1;
        pen.fillStyle = ink;
        if (w > 52 && h > 13) pen.fillText(duration(row[odd]), x + w / 2, y + h / 2);
      }
    });
    this.drawAxes(pen);
    this.drawChoice(pen);
  }

  /**
   * @param {number} from
   * @param {number} to
   * @param {number} step
   * @returns {[number, number, number, number]}
   */
  box(from, to, step) {
    const x = Math.round(this.xOf(from));
    const width = Math.round(this.xOf(to)) - x;
    return [x, top + step * this.rowHeight, width - Number(this.xOf(1) - this.xOf(0) > 12), this.rowHeight - Number(this.rowHeight > 8)];
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawAxes(pen) {
    const { ranks, steps, late } = this.heat;
    pen.fillStyle = colour("muted");
    const every = roundStep((this.view.length * (ranks.length > 99 ? 44 : 24)) / (this.width - left));
    for (let r = Math.ceil(this.view.from / every) * every; r < this.view.to; r += every) {
      if (this.xOf(r + 0.5) < this.width - 12) pen.fillText(String(ranks[r]), this.xOf(r + 0.5), 10);
    }
    pen.textAlign = "left";
    pen.fillText("rank", 0, 10);
    for (let s = 0; s < steps.length; s += Math.ceil(15 / this.rowHeight)) {
      pen.fillText(`step ${steps[s]}`, 0, top + (s + 0.5) * this.rowHeight, left - 4);
    }
    pen.textAlign = "center";
    pen.fillStyle = colour("ink");
    for (const r of late.map((rank) => ranks.indexOf(rank))) {
      if (r >= this.view.from && r < this.view.to) pen.fillText("▼", this.xOf(r + 0.5), top - 8);
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawChoice(pen) {
    const { ranks, steps, measures } = this.heat;
    const { step } = this.at;
    const { from, to, odd } = this.cell(Math.min(this.view.to - 1, Math.max(this.view.from, this.at.rank)), step);
    const [x, y, w, h] = this.box(from, to, step);
    pen.strokeStyle = colour("ink");
    pen.strokeRect(x - 0.5, y - 0.5, w + 1, h + 1);
    const among = to - from > 1 ? ` Ranks ${ranks[from]}–${ranks[to - 1]} share this cell, which shows the one furthest from the median rank; zoom in to separate them.` : "";
    this.text.replaceChildren(el("strong", {}, `Rank ${ranks[odd]}, step ${steps[step]}: `),
      `${measures.map((m) => `${m.label} ${duration(m.times[step][odd])}`).join(" · ")}.${among}`);
  }
}

/**
 * @param {Heat} heat
 * @param {string} id
 */
export function heatMapBlock(heat, id) {
  const map = new HeatMap(heat, id);
  const { canvas } = map;
  const chosen = chosenIndex(id, heat.measures.length);
  const measures = choice("Measure", heat.measures.map((m) => m.label), chosen, (i) => {
    remember(id, i);
    map.measure(i);
  });
  const zoom = map.view.controls(canvas, (x) => map.rankAt(x), () => map.at.rank + 0.5);
  const move = (/** @type {number} */ across, /** @type {number} */ down) => () => map.moveTo(map.at.rank + across * map.band, map.at.step + down);
  onKeys(canvas, { ArrowLeft: move(-1, 0), ArrowRight: move(1, 0), ArrowUp: move(0, -1), ArrowDown: move(0, 1) });
  for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) {
    canvas.addEventListener(type, (event) => {
      const rank = map.rankAt(event.offsetX);
      if (rank >= map.view.from && rank < map.view.to) map.moveTo(rank, (event.offsetY - top) / map.rowHeight);
    });
  }
  canvas.addEventListener("dblclick", () => map.view.zoom(8, map.at.rank + 0.5));
  map.measure(chosen);
  if (heat.late.length === 0 && !setting(`${id}.rank`)) map.chooseOddest();
  onWidth(canvas, (width) => {
    map.width = width;
    map.draw();
  });
  return [el("div", { class: "toolbar" }, measures, heat.ranks.length > 8 && zoom, map.scale), canvas, map.text];
}

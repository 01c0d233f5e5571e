// What the charts share: a sharp canvas, a zoomable range and a readout.

import { button, el } from "./dom.js";
import { chosenRange, remember } from "./view.js";

export const font = '11px system-ui, "Liberation Sans", sans-serif';

/**
 * Sizes and clears a canvas, and returns a context that counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepare(canvas, width, height) {
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  // Each change of size takes a new buffer, and a pan draws many times a second.
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  canvas.style.height = `${height}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = font;
  pen.textBaseline = "middle";
  return pen;
}

/**
 * Returns as much of a text as fits a width.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} width
 */
export function fitted(pen, text, width) {
  const needed = pen.measureText(text).width;
  if (needed <= width) return text;
  const kept = Math.floor((text.length * width) / needed) - 2;
  return kept < 3 ? "" : `${text.slice(0, kept)}…`;
}

/**
 * Returns the least of 1, 2, 5, 10, 20 and so on that is at least this much.
 * @param {number} least
 */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((n) => n * power >= least) ?? 10);
}

/** Returns the place in which a chart describes what is pointed at or chosen. */
export function readout() {
  return el("p", { class: "readout", "aria-live": "polite" });
}

/** The visible part of 0 to end, in whole units. */
export class Viewport {
  /**
   * @param {string} key where the URL keeps it
   * @param {number} end
   * @param {number} least the shortest that it can be
   * @param {() => void} changed
   */
  constructor(key, end, least, changed) {
    this.key = key;
    this.end = end;
    this.least = least;
    this.changed = changed;
    const [from, to] = chosenRange(key, end);
    this.from = Math.floor(from);
    this.to = Math.ceil(to);
  }

  get length() {
    return this.to - this.from;
  }

  /**
   * @param {number} from
   * @param {number} length
   */
  show(from, length) {
    length = Math.round(Math.min(this.end, Math.max(this.least, length)));
    this.from = Math.round(Math.min(this.end - length, Math.max(0, from)));
    this.to = this.from + length;
    remember(this.key, length < this.end ? `${this.from}-${this.to}` : "");
    this.changed();
  }

  /**
   * @param {number} factor above 1 zooms in
   * @param {number} fixed the point that stays where it is
   */
  zoom(factor, fixed) {
    const length = Math.min(this.end, Math.max(this.least, this.length / factor));
    this.show(fixed - ((fixed - this.from) * length) / this.length, length);
  }

  /** @param {number} point */
  reveal(point) {
    if (point < this.from || point >= this.to) this.show(point - this.length / 2, this.length);
  }

  /**
   * Binds dragging, pinching, Ctrl with the wheel and the zoom keys, and returns buttons that do the same.
   * @param {HTMLElement} surface
   * @param {(x: number) => number} pointAt from the surface's left edge
   * @param {() => number | undefined} focus what the reader has chosen, if anything
   * @param {{keysOn?: HTMLElement, mousePans?: boolean}} options
   */
  controls(surface, pointAt, focus, { keysOn = surface, mousePans = true } = {}) {
    const zoomBy = (/** @type {number} */ factor) => () => {
      const point = focus() ?? -1;
      this.zoom(factor, point >= this.from && point <= this.to ? point : this.from + this.length / 2);
    };
    const panBy = (/** @type {number} */ share) => () => this.show(this.from + share * this.length, this.length);
    const reset = () => this.show(0, this.end);
    const pointOf = (/** @type {MouseEvent} */ event) => pointAt(event.clientX - surface.getBoundingClientRect().left);
    onKeys(keysOn, { "+": zoomBy(2), "=": zoomBy(2), w: zoomBy(2), "-": zoomBy(0.5), s: zoomBy(0.5), a: panBy(-0.25), d: panBy(0.25), 0: reset });
    surface.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-50, Math.min(50, event.deltaY)) / 100), pointOf(event));
    }, { passive: false });
    this.followPointers(surface, pointOf, mousePans);
    return el("div", { class: "choice zoom", role: "group", "aria-label": "Zoom" },
      button("Zoom in", zoomBy(2)), button("Zoom out", zoomBy(0.5)), button("Reset", reset));
  }

  /**
   * Keeps beneath each pointer that is down the point that it grabbed: one pans, and two zoom.
   * @param {HTMLElement} surface
   * @param {(event: MouseEvent) => number} pointOf
   * @param {boolean} mousePans
   */
  followPointers(surface, pointOf, mousePans) {
    /** @type {Map<number, {grabbed: number, latest: PointerEvent}>} */
    const pointers = new Map();
    surface.addEventListener("pointerdown", (event) => {
      if (event.pointerType !== "mouse" || (mousePans && event.button === 0)) pointers.set(event.pointerId, { grabbed: pointOf(event), latest: event });
    });
    for (const type of /** @type {const} */ (["pointerup", "pointercancel", "pointerleave"])) {
      surface.addEventListener(type, (event) => pointers.delete(event.pointerId));
    }
    surface.addEventListener("pointermove", (event) => {
      const pointer = pointers.get(event.pointerId);
      if (!pointer) return;
      pointer.latest = event;
      const [first, second] = pointers.values();
      const beneath = pointOf(first.latest);
      const factor = second ? (pointOf(second.latest) - beneath) / (second.grabbed - first.grabbed) : 1;
      if (factor > 0 && factor < Infinity) this.show(first.grabbed - (beneath - this.from) / factor, this.length / factor);
    });
  }
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions by key
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

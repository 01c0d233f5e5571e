// The timeline's mouse, touch and keys. They follow Perfetto's.

import { el } from "../dom.js";
import { count, duration } from "../format.js";
import { headerHeight, mapHeight } from "./painter.js";
import { nearest } from "./source.js";
import { rowHeight, titleHeight } from "./track.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */
/** @typedef {import("./track.js").Track} Track */

const slack = 4; // pixels by which a pointer may miss, or move during a click

/**
 * Returns what is at a point of the canvas: the key of what a click would fold, or a bar.
 * @param {Timeline} timeline
 * @param {{offsetX: number, offsetY: number}} point
 * @returns {{fold?: string, label?: string, track?: Track, row?: number, bar?: import("./source.js").Bar}}
 */
function thingAt(timeline, { offsetX, offsetY }) {
  const y = offsetY - headerHeight + timeline.scroller.scrollTop;
  const track = timeline.tracks.find((t) => y >= t.y && y < t.bottom);
  if (!track || offsetY < headerHeight) return {};
  if (y < Math.max(track.y, timeline.scroller.scrollTop) + titleHeight - 3) return { fold: track.key };
  const lane = track.lanes.find((l) => y >= l.y && y < l.y + l.shown * rowHeight);
  if (!lane) return {};
  if (offsetX < timeline.gutter) return { fold: lane.rows > 1 ? lane.key : undefined, label: lane.label };
  const row = lane.first + Math.floor((y - lane.y) / rowHeight);
  const bar = nearest(track.bars.get(row) ?? [], track.own(timeline.timeAt(offsetX)));
  const isNear = bar && timeline.xOf(track.onClock(bar.start)) <= offsetX + slack && timeline.xOf(track.onClock(bar.start + bar.length)) >= offsetX - slack;
  return isNear ? { track, row, bar } : {};
}

/**
 * Binds the pointer. Returns the tooltip, and a function that gives the time under the mouse.
 * @param {Timeline} timeline
 * @param {boolean} selectsRanges or else a drag pans
 */
export function bindPointer(timeline, selectsRanges) {
  const { canvas } = timeline;
  const tip = el("div", { class: "tip", "aria-hidden": "true" });
  /** @type {Map<number, {x: number, time: number}>} the pointers that are down, with the time that each holds */
  const down = new Map();
  let [gesture, moved, hovered] = ["", false, -1];

  /** @param {PointerEvent} event */
  function hover(event) {
    const { fold, label, bar } = thingAt(timeline, event);
    hovered = event.offsetX;
    canvas.style.cursor = fold ? "pointer" : event.offsetY < headerHeight ? "grab" : "default";
    const name = bar && el("strong", {}, bar.name || bar.sort.replaceAll("_", " "));
    const rest = bar && (bar.count > 1 ? ` and ${count(bar.count - 1)} more, ${duration(bar.busy)} together` : ` ${duration(bar.length)}`);
    tip.replaceChildren(name ?? label ?? "", rest ?? "");
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 16))}px`;
    tip.style.top = `${event.clientY + 16}px`;
  }

  /** @param {number} x */
  function centreOnMap(x) {
    const [first, last] = timeline.home;
    const time = first + ((x - timeline.gutter) * (last - first)) / (timeline.width - timeline.gutter);
    timeline.pan((time - (timeline.from + timeline.to) / 2) / (timeline.to - timeline.from));
  }

  /** Keeps under each pointer the time that it holds, which pans for one and zooms for two. */
  function follow() {
    const [a, b] = [...down.values()];
    const pixels = timeline.width - timeline.gutter;
    const perPixel = b && Math.abs(a.x - b.x) > slack ? Math.abs((a.time - b.time) / (a.x - b.x)) : (timeline.to - timeline.from) / pixels;
    const from = a.time - (a.x - timeline.gutter) * perPixel;
    timeline.show(from, from + pixels * perPixel);
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button > 1) return;
    down.set(event.pointerId, { x: event.offsetX, time: timeline.timeAt(event.offsetX) });
    const pans = !selectsRanges || event.pointerType === "touch" || event.shiftKey || event.button === 1 || event.offsetY < headerHeight;
    gesture = event.offsetY < mapHeight ? "map" : pans ? "pan" : "range";
    moved = down.size > 1;
    tip.hidden = true;
    canvas.setPointerCapture(event.pointerId);
    if (gesture === "map" && event.offsetX >= timeline.gutter) centreOnMap(event.offsetX);
  });
  canvas.addEventListener("pointermove", (event) => {
    const pointer = down.get(event.pointerId);
    if (!pointer) return hover(event);
    moved ||= Math.abs(event.offsetX - pointer.x) > slack;
    if (!moved) return;
    pointer.x = event.offsetX;
    if (gesture === "map") return centreOnMap(pointer.x);
    if (gesture === "pan") return follow();
    const ends = [pointer.time, timeline.timeAt(pointer.x)].map((time) => Math.min(timeline.to, Math.max(timeline.from, time)));
    timeline.range = [Math.min(...ends), Math.max(...ends)];
    timeline.redraw();
  });
  canvas.addEventListener("pointerup", (event) => {
    if (!down.delete(event.pointerId) || gesture === "map") return;
    if (moved) return gesture === "range" && timeline.setRange(timeline.range);
    const { fold, track, row = 0, bar } = thingAt(timeline, event);
    if (fold) timeline.toggle(fold);
    else if (track && bar) timeline.choose(track, [row, bar.position, bar.start, bar.length]).then(() => timeline.scrollTo(track.yOf(row)));
    else if (event.offsetY >= headerHeight) clear(timeline);
  });
  canvas.addEventListener("pointercancel", (event) => down.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => ([tip.hidden, hovered] = [true, -1]));
  canvas.addEventListener("dblclick", (event) => thingAt(timeline, event).fold || timeline.fit(timeline.chosenSpan()));
  canvas.addEventListener("wheel", (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    const across = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : 0;
    if (zooms) timeline.zoom(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 100), timeline.timeAt(event.offsetX));
    else if (across) timeline.pan(across / timeline.width);
    if (zooms || across) event.preventDefault();
  }, { passive: false });
  timeline.addEventListener("view", () => (tip.hidden = true));
  tip.hidden = true;
  return { tip, pointedAt: () => (hovered >= timeline.gutter ? timeline.timeAt(hovered) : undefined) };
}

/** @param {Timeline} timeline */
function clear(timeline) {
  timeline.clearChoice();
  timeline.setRange(null);
}

/**
 * Chooses the next slice along the row, or the nearest in the next row.
 * @param {Timeline} timeline
 * @param {number} across
 * @param {number} down
 */
async function move(timeline, across, down) {
  const { chosen } = timeline;
  const rows = timeline.tracks.flatMap((t) => t.rowsWithin().map((r) => ({ track: t, row: r })));
  const at = rows.findIndex((r) => r.track === chosen?.track && r.row === chosen.spot[0]);
  const { track, row } = rows[at < 0 ? 0 : Math.min(rows.length - 1, Math.max(0, at + down))];
  const wanted = chosen && at >= 0 && across ? { position: chosen.spot[1] + across } : { time: Math.round(track.own(timeline.focus())) };
  await timeline.reveal(track, await track.source.neighbour(row, wanted), false);
}

/**
 * Follows the chosen slice's arrow back to its cause, or on to what it launched.
 * @param {Timeline} timeline
 * @param {boolean} back
 */
async function followArrow(timeline, back) {
  const details = timeline.chosen?.details;
  const spot = back ? details?.facts?.find((fact) => fact.isCause)?.spot : details?.launched?.[0]?.work;
  if (timeline.chosen && spot) await timeline.reveal(timeline.chosen.track, spot);
}

/** How long a key is down before it acts without pause, and how many presses a second of that is worth. */
const [holdDelay, pressesPerSecond] = [200, 9];

/**
 * @param {Timeline} timeline
 * @param {HTMLElement | Document} scope where the keys work
 * @param {() => number | undefined} pointedAt
 * @param {Record<string, () => unknown>} more actions by key
 */
export function bindKeys(timeline, scope, pointedAt, more) {
  /** @type {Record<string, (presses: number) => void>} */
  const holdable = {
    w: (n) => timeline.zoom(1.5 ** n, pointedAt()), s: (n) => timeline.zoom(1.5 ** -n, pointedAt()), a: (n) => timeline.pan(-n / 8), d: (n) => timeline.pan(n / 8),
  };
  const fit = () => timeline.fit(timeline.chosenSpan() ?? timeline.range);
  /** @type {Record<string, () => unknown>} */
  const actions = {
    "+": () => timeline.zoom(2), "=": () => timeline.zoom(2), "-": () => timeline.zoom(0.5), 0: () => timeline.show(timeline.home[0], timeline.home[1]),
    ",": () => move(timeline, -1, 0), ".": () => move(timeline, 1, 0), "[": () => followArrow(timeline, true), "]": () => followArrow(timeline, false),
    f: fit, Escape: () => clear(timeline), ...more,
  };
  /** @type {Record<string, () => unknown>} these mean something else to buttons, and to the page */
  const onCanvas = {
    ArrowLeft: actions[","], ArrowRight: actions["."], ArrowUp: () => move(timeline, 0, -1), ArrowDown: () => move(timeline, 0, 1), Enter: fit,
  };
  /** @type {Map<string, number>} since when */
  const held = new Map();
  let last = 0;
  const repeat = (/** @type {number} */ now) => {
    for (const [key, since] of held) if (now - since > holdDelay) holdable[key]((Math.min(50, now - last) * pressesPerSecond) / 1000);
    last = held.size > 0 && timeline.canvas.isConnected ? now : 0;
    if (last) requestAnimationFrame(repeat);
  };
  // Each key starts from what the one before has chosen. One that is held repeats no faster than it is answered.
  let [queue, queued] = [Promise.resolve(), 0];
  const unbind = new AbortController();
  const { signal } = unbind;
  scope.addEventListener("keydown", (given) => {
    const event = /** @type {KeyboardEvent} */ (given);
    const { key } = event;
    if (!timeline.canvas.isConnected) return unbind.abort();
    const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    const action = [actions, event.target === timeline.canvas ? onCanvas : {}].find((set) => Object.hasOwn(set, key))?.[key];
    if (event.ctrlKey || event.metaKey || event.altKey || isTyping || timeline.tracks.length === 0 || !(action || Object.hasOwn(holdable, key))) return;
    event.preventDefault();
    if (action) {
      if (event.repeat && queued > 0) return;
      queued++;
      queue = queue.then(() => timeline.attempt(action)).finally(() => queued--);
    } else if (!held.has(key)) {
      held.set(key, performance.now());
      holdable[key](1);
      if (!last) requestAnimationFrame(repeat);
      last ||= performance.now();
    }
  }, { signal });
  addEventListener("keyup", (event) => held.delete(event.key.toLowerCase()), { signal });
  addEventListener("blur", () => held.clear(), { signal });
}

/** @type {[keys: string, meaning: string, inViewerOnly?: boolean][]} */
export const keyMeanings = [
  ["w s", "Zoom in and out at the pointer; also + and −, Ctrl with the wheel, or a pinch"],
  ["a d", "Pan; also Shift with a drag or the wheel, or a drag on the ruler"],
  ["f", "Zoom to the selection; also Enter, or a double click"],
  ["0", "Show the whole"],
  [", .", "Select the previous or next slice; the arrow keys also go up and down"],
  ["[ ]", "Follow an arrow to a kernel's launch, or to what an op launched"],
  ["/", "Search; there, Enter is the next match and Shift with Enter the one before"],
  ["n N", "Go to the next match, or the one before"],
  ["m", "Total the selection's time; a drag totals any range", true],
  ["< >", "Go to the step before or after", true],
  ["r", "Align a base or a prediction at the step in view", true],
  ["Escape", "Choose nothing"],
];

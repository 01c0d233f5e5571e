// The charts that uPlot draws: step times, by number and by batch size, and the memory curve.

import uPlot from "uplot";
import { Viewport, font, onKeys, readout } from "./canvas.js";
import { choice, el, onWidth } from "./dom.js";
import { bytes, count, duration, instant } from "./format.js";
import { colour, hueOf, legend } from "./palette.js";
import { chosenIndex, remember } from "./view.js";

const height = 230;

/**
 * @param {(value: number) => string} label
 * @param {uPlot.Axis} options
 * @returns {uPlot.Axis}
 */
function axis(label, options) {
  const line = { stroke: colour("line"), width: 1 };
  return { font, stroke: colour("muted"), grid: line, ticks: { show: false }, values: (_, splits) => splits.map(label), ...options };
}

/**
 * Returns a chart that follows the page's width, and whose points the arrow keys visit.
 * @param {string} title
 * @param {string} id
 * @param {Omit<uPlot.Options, "width" | "height">} options
 * @param {uPlot.AlignedData} data
 * @param {(index: number) => string} describe
 * @param {number} first the point to describe at first
 * @param {(x: number) => void} reveal brings a point into view
 */
function plot(title, id, options, data, describe, first, reveal = () => {}) {
  const holder = el("div", { class: "plot", tabindex: 0, role: "application", "aria-label": `${title}. The left and right arrows read the values.` });
  const text = readout();
  const [xs] = data;
  let at = chosenIndex(`${id}.point`, xs.length, first);
  const visit = (/** @type {number} */ index) => {
    at = index;
    remember(`${id}.point`, at === first ? "" : String(at));
    text.textContent = describe(at);
  };
  const hooks = { ...options.hooks, setCursor: [(/** @type {uPlot} */ u) => visit(u.cursor.idx ?? at)] };
  const chart = new uPlot({ ...options, width: 300, height, hooks, legend: { show: false } }, data, holder);
  const move = (/** @type {number} */ by) => () => {
    const wanted = Math.min(xs.length - 1, Math.max(0, at + by));
    reveal(xs[wanted]);
    chart.setCursor({ left: chart.valToPos(xs[wanted], "x"), top: 0 });
    visit(wanted);
  };
  onKeys(holder, { ArrowLeft: move(-1), ArrowRight: move(1), PageUp: move(-20), PageDown: move(20) });
  onWidth(holder, (width) => chart.setSize({ width, height }));
  visit(at);
  return { chart, holder, nodes: [holder, text], chosen: () => xs[at] };
}

/**
 * @param {{labels: string[], notes: string[], series: {sort: string, label: string, times: number[]}[]}} steps
 * @param {string} id
 */
export function stepsBlock({ labels, notes, series }, id) {
  const positions = labels.map((_, i) => i);
  const tops = series.map((_, n) => positions.map((i) => series.slice(0, n + 1).reduce((sum, s) => sum + s.times[i], 0)));
  const describe = (/** @type {number} */ i) => `Step ${labels[i]}${notes[i] && ` (${notes[i]})`}: ${duration(tops[tops.length - 1][i])} · ` +
    series.map((s) => `${s.label} ${duration(s.times[i])}`).join(" · ");
  const label = (/** @type {number} */ i) => (labels[i] ?? "") + (notes[i] ? "*" : "");
  // Each bar starts at 0, so the tallest is drawn first.
  const bars = series.map((s) => ({ fill: colour(hueOf(s.sort)), width: 0, points: { show: false }, paths: uPlot.paths.bars?.({ size: [0.72, 72] }) }));
  return [
    legend(series.map((s) => [hueOf(s.sort), s.label])),
    ...plot("Step times", id, {
      series: [{}, ...bars.toReversed()],
      scales: { x: { time: false, range: [-0.5, labels.length - 0.5] }, y: { range: (_, __, most) => [0, 1.05 * most] } },
      axes: [axis(label, { grid: { show: false }, size: 28, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000] }), axis(instant, { size: 60 })],
      cursor: { y: false, points: { show: false }, drag: { x: false } },
    }, [positions, ...tops.toReversed()], describe, Math.max(0, notes.indexOf(""))).nodes,
  ];
}

/** @typedef {{phase: string, unit: string, sizes: number[], steps: number[], means: number[], least: number[], most: number[]}} PhaseCurve */

/**
 * @param {PhaseCurve} curve
 * @param {string} id
 */
function batchPlot({ phase, unit, sizes, steps, means, least, most }, id) {
  const describe = (/** @type {number} */ i) => `${count(sizes[i])} ${unit}: ${duration(means[i])}` +
    (steps[i] > 1 ? ` on average over ${count(steps[i])} steps, from ${duration(least[i])} to ${duration(most[i])}` : " in one step");
  const bound = { stroke: colour("muted"), width: 1, dash: [4, 4], points: { show: true, size: 4, fill: colour("muted") } };
  const largest = sizes[sizes.length - 1];
  return [
    legend([["blue", "mean"], ["muted", "shortest and longest"]]),
    ...plot(`Time of ${phase} steps against ${unit}`, id, {
      series: [{}, bound, bound, { stroke: colour("blue"), width: 1.5, points: { show: true, size: 7, fill: colour("blue") } }],
      scales: { x: { time: false, range: [0, 1.05 * largest + 0.5] }, y: { range: (_, __, top) => [0, Math.max(1, 1.05 * top)] } },
      axes: [
        axis(count, { size: 28, label: `${unit} in the step`, labelFont: font, labelSize: 18, incrs: Array.from({ length: 31 }, (_, i) => 2 ** i) }),
        axis(instant, { size: 60 }),
      ],
      cursor: { y: false, drag: { x: false } },
    }, [sizes, least, most, means], describe, steps.indexOf(Math.max(...steps))).nodes,
  ];
}

/**
 * @param {PhaseCurve[]} curves
 * @param {string} id
 */
export function batchesBlock(curves, id) {
  return chooser("Phase", curves.map((c) => c.phase), id, (i) => batchPlot(curves[i], `${id}.${i}`));
}

/**
 * Returns a menu, and the chart that is chosen in it.
 * @param {string} title
 * @param {string[]} labels
 * @param {string} id
 * @param {(index: number) => Node[]} draw
 */
function chooser(title, labels, id, draw) {
  const holder = el("div");
  const show = (/** @type {number} */ i) => {
    remember(id, i);
    holder.replaceChildren(...draw(i));
  };
  const chosen = chosenIndex(id, labels.length);
  show(chosen);
  return [choice(title, labels, chosen, show), holder];
}

/** @typedef {{label: string, times: number[], allocated: number[], reserved: number[] | null}} Curve */

/**
 * @param {Curve} curve
 * @param {string} id
 */
function curvePlot({ label, times, allocated, reserved }, id) {
  const end = Math.max(1, times[times.length - 1]);
  const stepped = { width: 1.5, points: { show: false }, paths: uPlot.paths.stepped?.({ align: 1 }) };
  const describe = (/** @type {number} */ i) => `At ${duration(times[i])}: ${bytes(allocated[i])} allocated${reserved ? `, ${bytes(reserved[i])} reserved` : ""}`;
  const view = new Viewport(`${id}.zoom`, end, 1000, () => chart.batch(() => chart.setScale("x", { min: view.from, max: view.to })));
  const zoomToSelection = (/** @type {uPlot} */ u) => {
    const [from, to] = [u.select.left, u.select.left + u.select.width].map((x) => u.posToVal(x, "x"));
    u.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (to > from) view.show(from, to - from);
  };
  const { chart, holder, nodes, chosen } = plot(`Memory of ${label}`, id, {
    series: [{}, { ...stepped, stroke: colour("blue"), fill: colour("wash") }, ...(reserved ? [{ ...stepped, stroke: colour("orange"), dash: [6, 3] }] : [])],
    scales: { x: { time: false, range: () => [view.from, view.to] }, y: { range: (_, least, most) => [Math.min(0, least), Math.max(1, 1.05 * most)] } },
    axes: [axis(instant, { size: 28, space: 90 }), axis(bytes, { size: 70, incrs: Array.from({ length: 56 }, (_, i) => 2 ** i) })],
    cursor: { y: false, drag: { setScale: false }, bind: { dblclick: () => () => (view.show(0, end), null) } },
    hooks: { setSelect: [zoomToSelection] },
  }, reserved ? [times, allocated, reserved] : [times, allocated], describe, allocated.indexOf(Math.max(...allocated)), (time) => view.reveal(time));
  const zoom = view.controls(chart.over, (x) => chart.posToVal(x, "x"), chosen, { keysOn: holder, mousePans: false });
  return [el("div", { class: "toolbar" }, zoom, legend(reserved ? [["blue", "allocated"], ["orange", "reserved"]] : [["blue", "allocated"]])), ...nodes];
}

/**
 * @param {Curve[]} curves
 * @param {string} id
 */
export function memoryBlock(curves, id) {
  return chooser("Device", curves.map((c) => c.label), id, (i) => curvePlot(curves[i], `${id}.${i}`));
}

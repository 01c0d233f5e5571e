// The roofline plot: each shape's rate against its arithmetic intensity, beneath the GPU's peaks.

import { onKeys, readout } from "./canvas.js";
import { el, onWidth, svg } from "./dom.js";
import { duration, figure, percent } from "./format.js";
import { distinctHues, legend } from "./palette.js";
import { chosenIndex, remember } from "./view.js";

/** @typedef {{name: string, family: string, intensity: number, tflops: number, time: number, ofRoof: number | null}} Point */
/** @typedef {{label: string, tflops: number, gbps: number}} Roof */

const height = 400;
const margin = { left: 52, right: 12, top: 22, bottom: 40 };
const families = ["gemm", "convolution", "attention", "norm", "softmax", "reduction", "elementwise", "triton", "moe"];

/** @param {string} family */
function hueOfFamily(family) {
  return distinctHues[families.indexOf(family)] ?? "grey";
}

/**
 * Returns a logarithmic scale over whole decades.
 * @param {number[]} values
 * @param {number} from
 * @param {number} to
 */
function logScale(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values)) - 0.05);
  const high = Math.ceil(Math.log10(Math.max(...values)) + 0.05);
  const every = Math.ceil(((high - low) * 44) / Math.abs(to - from));
  return {
    least: 10 ** low,
    most: 10 ** high,
    ticks: Array.from({ length: Math.floor((high - low) / every) + 1 }, (_, i) => Number(`1e${low + i * every}`)),
    at: (/** @type {number} */ v) => from + ((Math.log10(v) - low) / (high - low)) * (to - from),
  };
}

/** @typedef {ReturnType<typeof logScale>} Scale */

/**
 * @param {Scale} x
 * @param {Scale} y
 */
function axes(x, y) {
  const [left, right, bottom, top] = [x.at(x.least), x.at(x.most), y.at(y.least), y.at(y.most)];
  const label = (/** @type {number} */ t) => (t < 1e-3 || t > 1e4 ? t.toExponential().replace("+", "") : String(t));
  return svg("g", {},
    ...x.ticks.flatMap((t) => [
      svg("path", { class: "grid", d: `M${x.at(t)},${top}V${bottom}` }),
      svg("text", { x: x.at(t), y: bottom + 15, "text-anchor": t === x.most ? "end" : "middle" }, label(t))]),
    ...y.ticks.flatMap((t) => [
      svg("path", { class: "grid", d: `M${left},${y.at(t)}H${right}` }),
      svg("text", { x: left - 6, y: y.at(t) + 4, "text-anchor": "end" }, label(t))]),
    svg("text", { x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, "FLOPs per byte"),
    svg("text", { x: 0, y: 11 }, "TFLOP/s"));
}

/**
 * @param {Roof[]} roofs highest first
 * @param {Scale} x
 * @param {Scale} y
 */
function roofLines(roofs, x, y) {
  let lastLabel = -Infinity;
  return roofs.flatMap(({ label, tflops, gbps }) => {
    const perIntensity = gbps / 1000;
    const start = Math.max(x.least, y.least / perIntensity);
    lastLabel = Math.max(y.at(tflops) - 5, lastLabel + 12);
    return [
      svg("path", { class: "roof", d: `M${x.at(start)},${y.at(start * perIntensity)}L${x.at(tflops / perIntensity)},${y.at(tflops)}H${x.at(x.most)}` }),
      svg("text", { class: "halo", x: x.at(x.most) - 4, y: lastLabel, "text-anchor": "end" }, `${label}: ${figure(tflops)} TFLOP/s`),
    ];
  });
}

/**
 * @param {{points: Point[], roofs: Roof[]}} data points are ordered by time, most first
 * @param {string} id
 */
export function rooflineBlock({ points, roofs }, id) {
  const holder = el("div", { class: "plot", tabindex: 0, role: "application", "aria-label": "Roofline plot. The left and right arrows visit the shapes, by time." });
  const text = readout();
  /** @type {SVGElement[]} */
  let dots = [];
  let at = chosenIndex(`${id}.point`, points.length);

  /** @param {number} index */
  function visit(index) {
    dots[at].classList.remove("chosen");
    at = Math.min(points.length - 1, Math.max(0, index));
    remember(`${id}.point`, at);
    dots[at].classList.add("chosen");
    const p = points[at];
    const ofRoof = p.ofRoof === null ? "" : ` · ${percent(p.ofRoof)} of the roofline`;
    text.replaceChildren(el("strong", {}, p.name), ` · ${p.family} · ${duration(p.time)} · ${figure(p.tflops)} TFLOP/s · ${figure(p.intensity)} FLOPs per byte${ofRoof}`);
  }

  onWidth(holder, (width) => {
    const x = logScale([...points.map((p) => p.intensity), ...roofs.map((r) => (1000 * r.tflops) / r.gbps)], margin.left, width - margin.right);
    const y = logScale([...points, ...roofs].map((p) => p.tflops), height - margin.bottom, margin.top);
    dots = points.map((p, i) => {
      const dot = svg("circle", { cx: x.at(p.intensity), cy: y.at(p.tflops), r: 3 + 11 * Math.sqrt(p.time / points[0].time) });
      dot.style.fill = `var(--${hueOfFamily(p.family)})`;
      dot.addEventListener("pointerenter", () => visit(i));
      return dot;
    });
    holder.replaceChildren(svg("svg", { width, height }, axes(x, y), ...dots, ...roofLines(roofs, x, y)));
    visit(at);
  });
  onKeys(holder, { ArrowLeft: () => visit(at - 1), ArrowRight: () => visit(at + 1) });
  return [legend(families.filter((f) => points.some((p) => p.family === f)).map((f) => [hueOfFamily(f), f])), holder, text];
}

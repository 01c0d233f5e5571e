// The blocks that are mostly words: findings, warnings and the parts of a step.

import { command, el } from "./dom.js";
import { duration, percent, plural } from "./format.js";
import { hueOf, legend, painted } from "./palette.js";
import { instancesLink, link } from "./view.js";

/** @param {string[]} sentences */
export function headlinesBlock(sentences) {
  return sentences.map((sentence) => el("p", { class: "headline" }, sentence));
}

/** @param {string[]} sentences */
export function missingBlock(sentences) {
  return sentences.map((sentence) => el("p", {}, sentence));
}

/** @param {string[]} messages */
export function warningsBlock(messages) {
  const list = el("ul", {}, ...messages.map((message) => el("li", {}, message)));
  return [el("details", messages.length <= 2 ? { open: "" } : {}, el("summary", {}, plural(messages.length, "warning")), list)];
}

/**
 * @typedef {object} Finding
 * @property {string} title
 * @property {number | null} cost per step
 * @property {number | null} share of the step, in percent
 * @property {string} evidence
 * @property {string} advice
 * @property {string} command shows the evidence
 * @property {string} related another command that is worth a look
 * @property {{label: string, section: string, block: string, rows: number[] | null}[]} links
 * @property {string} [instances] their key, in the viewer
 */

/** @param {Finding[]} findings */
export function findingsBlock(findings) {
  return [el("ol", {}, ...findings.map((f) => el("li", {},
    el("div", { class: "cost" },
      f.cost !== null && el("strong", {}, duration(f.cost)),
      f.share !== null && el("span", {}, `${percent(f.share)} of a step`)),
    el("div", { class: "finding" },
      el("h3", {}, f.title),
      el("p", {}, f.evidence),
      f.advice && el("p", { class: "muted" }, f.advice),
      el("p", { class: "links" }, f.instances && instancesLink("Show on the timeline →", f.instances),
        ...f.links.map((l) => link(`${l.label} →`, l.section, l.block, { [`${l.block}.mark`]: (l.rows ?? []).join("-") }))),
      f.command && command(f.command),
      f.related && command(f.related)))))];
}

/** @param {{sort: string, label: string, time: number}[]} parts */
export function partsBlock(parts) {
  const total = parts.reduce((sum, part) => sum + part.time, 0);
  const pieces = parts.map((part) => {
    const piece = painted(el("i", { title: part.label }), hueOf(part.sort));
    piece.style.flexGrow = String(part.time / total);
    return piece;
  });
  return [
    el("div", { class: "parts", "aria-hidden": "true" }, ...pieces),
    legend(parts.map((p) => [hueOf(p.sort), `${p.label} ${duration(p.time)} (${percent((100 * p.time) / total)})`])),
  ];
}

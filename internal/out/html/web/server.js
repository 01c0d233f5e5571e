// Asks the server of "kinetrace view". The offline report never calls it, and its policy would not let it.

import { el } from "./dom.js";
import { bytes } from "./format.js";

/** @typedef {Record<string, string | number | undefined>} Parameters */

/**
 * Addresses are relative, so each has the token of the page's own.
 * @template T
 * @param {string} question
 * @param {Parameters} parameters
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function ask(question, parameters = {}, signal = undefined) {
  const given = Object.entries(parameters).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
  let answer;
  try {
    answer = await (await fetch(`${question}?${new URLSearchParams(given)}`, { signal })).json();
  } catch (cause) {
    throw new Error("kinetrace view is not responding. If it has been stopped, start it again and open its new address.", { cause });
  }
  if (answer?.error) throw new Error(answer.error);
  return answer;
}

const progressInterval = 300;

/**
 * Returns a line that says how far the server has read, for as long as it is on the page.
 * @param {string} doing
 */
export function progressLine(doing) {
  const [bar, amount] = [el("progress", { "aria-label": doing }), el("span", { class: "muted" })];
  const line = el("p", { class: "progress" }, `${doing}… `, bar, amount);
  const update = async () => {
    if (!line.isConnected) return;
    /** @type {[number, number]} */
    const [done, total] = await ask("progress");
    if (done < total) bar.value = done / total;
    else bar.removeAttribute("value");
    amount.textContent = done < total ? `${bytes(done)} of ${bytes(total)}` : total === 0 && done > 0 ? bytes(done) : "";
    later();
  };
  // Whatever the line waits for reports a server that has gone.
  const later = () => setTimeout(() => update().catch(() => {}), progressInterval);
  later();
  return line;
}

/**
 * Calls show with the page once it has its findings and timeline, and again when it has all its tables.
 * @template {{partial?: boolean}} Page
 * @param {(page: Page) => void} show
 */
export async function fetchPage(show) {
  const waiting = document.body.appendChild(el("div", { class: "waiting" }, progressLine("Reading the traces")));
  try {
    /** @type {Page} */
    const first = await ask("page");
    waiting.remove();
    show(first);
    if (first.partial) show(await ask("page", { whole: 1 }));
  } catch (error) {
    waiting.replaceChildren(el("p", { role: "alert" }, /** @type {Error} */ (error).message));
    document.body.prepend(waiting);
  }
}

/** Stands for a section whose tables are still to come. */
export function pendingBlock() {
  return [progressLine("Computing the tables")];
}

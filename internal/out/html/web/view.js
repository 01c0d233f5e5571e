// Keeps the view in the URL fragment, as in #kernels?kernels.kernels.q=gemm, and how
// far it is scrolled in the entry of the browser's history.

import { el } from "./dom.js";
import { scrolledBy } from "./scroll.js";

// Browsers limit how often the history may change, and a drag would pass that.
const savingInterval = 150;

let section = "";
let settings = new URLSearchParams();
let saving = 0;
let isUnsaved = false;
/** @type {(section: string, scrolled: number | undefined) => void} */
let show = () => {};

/**
 * @param {string} name a section
 * @param {URLSearchParams} values
 */
function fragment(name, values) {
  const query = values.toString();
  return `#${name}${query && "?"}${query}`;
}

function save() {
  isUnsaved = false;
  history.replaceState({ scrolled: scrolledBy() }, "", fragment(section, settings));
}

function saveSoon() {
  isUnsaved = true;
  saving ||= setTimeout(() => {
    saving = 0;
    if (isUnsaved) save();
  }, savingInterval);
}

function read() {
  // The theme is the reader's choice, and no part of where they have been.
  const theme = setting("theme");
  const [name, query] = location.hash.slice(1).split("?");
  isUnsaved = false;
  section = name;
  settings = new URLSearchParams(query);
  if (theme && (history.state || !setting("theme"))) remember("theme", theme);
  show(section, history.state?.scrolled);
}

/**
 * Calls render now, and whenever the reader goes elsewhere. If they have been there before, it is told how far they had scrolled.
 * @param {typeof show} render
 */
export function follow(render) {
  show = render;
  history.scrollRestoration = "manual";
  addEventListener("popstate", read);
  addEventListener("scroll", saveSoon);
  read();
}

/** @param {string} key */
export function setting(key) {
  return settings.get(key) ?? "";
}

/**
 * Returns a setting that is a position in a list, or else the usual one.
 * @param {string} key
 * @param {number} length
 */
export function chosenIndex(key, length, usual = 0) {
  const index = Number(setting(key) || usual);
  return Number.isInteger(index) && index >= 0 && index < length ? index : usual;
}

/**
 * Returns a setting that is a part of 0 to end, or else all of that.
 * @param {string} key
 * @param {number} end
 * @returns {[number, number]}
 */
export function chosenRange(key, end) {
  const [from, to] = setting(key).split("-").map(Number);
  return from >= 0 && to > from && to <= end ? [from, to] : [0, end];
}

/**
 * @param {string} key
 * @param {string | number} value "" and 0 are the defaults, and are left out
 */
export function remember(key, value) {
  if (setting(key) === String(value || "")) return;
  if (value) settings.set(key, String(value));
  else settings.delete(key);
  saveSoon();
}

/**
 * Returns an element that opens and closes, and is as the reader left it after a reload.
 * @param {string} key
 * @param {import("./dom.js").Attributes} attributes
 * @param {import("./dom.js").Child} summary
 * @param {import("./dom.js").Child[]} content
 */
export function disclosure(key, attributes, summary, ...content) {
  const details = el("details", attributes, el("summary", {}, summary), ...content);
  const usual = details.open;
  if (setting(key)) details.open = setting(key) === "yes";
  details.addEventListener("toggle", () => remember(key, details.open === usual ? "" : details.open ? "yes" : "no"));
  return details;
}

/**
 * Returns a link that keeps the settings, but for those of the block that it leads to:
 * an old search there would hide what the link is for.
 * @param {string} label
 * @param {string} target a section
 * @param {string} block the block to scroll to
 * @param {Record<string, string | number>} changes to the settings
 */
export function link(label, target, block = "", changes = {}) {
  const wanted = Object.entries({ at: block, ...changes }).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  const anchor = el("a", { href: fragment(target, new URLSearchParams(wanted)) }, label);
  anchor.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    save();
    const isKept = (/** @type {string} */ key) => key !== "at" && !Object.hasOwn(changes, key) && !key.startsWith(`${block}.`);
    section = target;
    settings = new URLSearchParams([...[...settings].filter(([key]) => isKept(key)), ...wanted]);
    history.pushState({}, "", fragment(section, settings));
    show(section, undefined);
  });
  return anchor;
}

/**
 * Returns the link from a table's row or a finding to its instances on the viewer's timeline.
 * @param {string} label
 * @param {string} key
 */
export function instancesLink(label, key) {
  const anchor = link(label, "timeline", "step", { "step.find": key });
  anchor.className = "instances";
  return anchor;
}

// The viewer's panel that predicts the step after a change, and has it drawn beneath the recorded one.

import { button, el } from "../dom.js";
import { duration } from "../format.js";
import { ask, progressLine } from "../server.js";
import { definitions, textButton } from "./panels.js";

/** @typedef {{sentences: string[], warnings: string[], hasTimelines: boolean, levers: {name: string, half: number, free: number}[]}} Prediction */

/**
 * @param {import("./viewer.js").Viewer} viewer
 * @returns {import("./panels.js").Panel}
 */
export function whatIfPanel(viewer) {
  const [, lastLever = "", lastFactor = "0.5"] = viewer.change.match(/^(.*)=([^=]*)$/) ?? [];
  const lever = el("input", { class: "lever", value: lastLever, placeholder: "class:gemm, op:REGEX, comm, host…", spellcheck: "false" });
  const factor = el("input", { class: "factor", value: lastFactor, inputmode: "decimal" });
  const [outcome, levers] = [el("div", { class: "outcome", role: "status" }), el("div", { class: "levers" })];
  let turn = 0;

  /** @param {string} change */
  async function predict(change) {
    const own = ++turn;
    outcome.replaceChildren(change && progressLine("Replaying the job"));
    try {
      /** @type {Prediction | null} */
      const prediction = change ? await ask("predict", { change }) : null;
      if (own !== turn) return;
      const drawn = prediction?.hasTimelines ? change : "";
      if (drawn !== viewer.change) await viewer.predict(drawn);
      outcome.replaceChildren(...[...(prediction?.sentences ?? []), ...(prediction?.warnings ?? [])].map((text, i) => el("p", { class: i ? "muted" : "headline" }, text)));
    } catch (error) {
      if (own === turn) outcome.replaceChildren(el("p", { role: "alert" }, /** @type {Error} */ (error).message));
    }
  }

  const scale = () => predict(`${lever.value.trim()}=${factor.value.trim()}`);
  for (const field of [lever, factor]) field.addEventListener("keydown", (event) => event.key === "Enter" && scale());

  async function listLevers() {
    levers.replaceChildren(progressLine("Ranking the possible speed-ups"));
    /** @type {Prediction} */
    const ranked = await ask("predict");
    const pull = (/** @type {string} */ name) => {
      lever.value = name;
      scale();
    };
    levers.replaceChildren(el("h3", {}, "Time saved per step if twice as fast (0.5) or eliminated (0)"),
      definitions(ranked.levers.map(({ name, half, free }) => [`${duration(half)} · ${duration(free)}`, textButton(name, () => pull(name))])));
  }

  const content = () => {
    if (!levers.hasChildNodes()) listLevers().catch((error) => levers.replaceChildren(el("p", { role: "alert" }, error.message)));
    if (viewer.change && !outcome.hasChildNodes()) predict(viewer.change);
    const { fixes } = viewer.served;
    return [el("div", { class: "columns" },
      el("div", {},
        el("div", { class: "toolbar" }, el("label", {}, "Lever ", lever), el("label", { title: "0.5 is twice as fast, and 0 is free" }, "Time × ", factor),
          el("div", { class: "choice" }, button("Predict", scale), button("Clear", () => predict("")))),
        outcome,
        fixes.length > 0 && el("h3", {}, "Or fix a finding"),
        ...fixes.map(([change, title]) => el("p", {}, textButton(title, () => predict(change))))),
      levers)];
  };
  return { name: "whatif", title: "What if", content };
}

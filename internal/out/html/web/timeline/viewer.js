// What only the viewer's timeline has: any ranks, a base, a prediction, and the rows that lead here.

import { button, el } from "../dom.js";
import { bytes, duration } from "../format.js";
import { ask, progressLine } from "../server.js";
import { textButton } from "./panels.js";
import { ServedSource } from "./served.js";
import { Track } from "./track.js";

const mostRanks = 64;

/**
 * Reads a list such as 0,4-7, and keeps its order.
 * @param {string} text
 * @param {number[]} present
 */
function parseRanks(text, present) {
  const ranks = text.replace(/\s*[-–]\s*/g, "-").split(/[\s,]+/).filter(Boolean).flatMap((part) => {
    const [, first, last = first] = part.match(/^(\d+)(?:-(\d+))?$/) ?? [];
    if (first === undefined && part !== "all") throw new Error(`Give ranks as in 0,4-7, not "${part}".`);
    const found = present.filter((rank) => part === "all" || (rank >= Number(first) && rank <= Number(last)));
    if (found.length === 0) throw new Error(`There is no trace of rank ${part}. The ranks are from ${present[0]} to ${present.at(-1)}.`);
    return found;
  });
  return [...new Set(ranks)];
}

/** @param {number[]} ranks */
function formatRanks(ranks) {
  return ranks.map((rank, i) => (ranks[i - 1] !== rank - 1 ? `,${rank}` : ranks[i + 1] !== rank + 1 ? `-${rank}` : "")).join("").slice(1);
}

export class Viewer {
  /** @type {Map<string, Track>} */ known = new Map();
  /** @type {number[]} */ ranks = [];
  turn = 0;
  ranksField = el("input", { class: "ranks", placeholder: "0,4-7", spellcheck: "false" });
  stepField = el("select", { "aria-label": "Step" });
  alignButton = button("Align here", () => this.alignHere(), { title: "Start the step in view at the same time on every track" });

  /**
   * @param {import("./timeline.js").Timeline} timeline
   * @param {import("./search.js").Search} search
   * @param {import("./served.js").Served} served
   */
  constructor(timeline, search, served) {
    this.timeline = timeline;
    this.search = search;
    this.served = served;
    this.present = [...new Set(served.ranks)];
    this.change = timeline.setting("change");
    this.controls = [
      this.present.length > 1 && el("label", {}, "Ranks ", this.ranksField),
      el("div", { class: "choice steps" }, button("‹", () => this.moveStep(-1), { "aria-label": "Previous step" }), this.stepField,
        button("›", () => this.moveStep(1), { "aria-label": "Next step" }), this.alignButton),
    ];
    this.ranksField.addEventListener("change", () => timeline.attempt(() => this.stack(parseRanks(this.ranksField.value, this.present))));
    this.stepField.addEventListener("change", () => timeline.showStep(Number(this.stepField.value)));
    timeline.addEventListener("view", () => (this.stepField.value = String(timeline.stepInView())));
    timeline.addEventListener("tracks", () => this.listSteps());
    search.scope = () => (this.ranks.length < this.present.length ? ` in ${this.ranks.length} of ${this.present.length} ranks` : "");
    search.otherwise = () => (this.ranks.length < this.present.length ? textButton("Look in the other ranks", () => timeline.attempt(() => this.locate())) : "");
  }

  listSteps() {
    const steps = this.timeline.steps();
    this.stepField.replaceChildren(...steps.map(({ step }, i) => el("option", { value: i }, `Step ${step[0]} · ${duration(step[2])}`)));
    this.stepField.value = String(this.timeline.stepInView());
    this.alignButton.hidden = !this.timeline.tracks.some((track) => track.leader);
    /** @type {HTMLElement} */ (this.stepField.parentElement).hidden = steps.length < 2;
  }

  /** @param {number} by */
  moveStep(by) {
    this.timeline.showStep(Math.max(0, Math.min(this.timeline.steps().length - 1, this.timeline.stepInView() + by)));
  }

  alignHere() {
    this.timeline.align(this.timeline.steps()[this.timeline.stepInView()]?.step[0] ?? 0);
  }

  /** @param {number | null | undefined} number */
  showStep(number) {
    this.timeline.showStep(this.timeline.steps().findIndex(({ step }) => step[0] === number));
  }

  /**
   * @param {string} key
   * @param {ConstructorParameters<typeof ServedSource>[0]} which
   * @param {number} rank
   * @param {string} role
   */
  async track(key, which, rank, role) {
    const [source, name] = [new ServedSource(which), key + (which.change ?? "")];
    const track = this.known.get(name) ?? new Track(key, source, await source.head());
    this.known.set(name, track);
    return Object.assign(track, { rank, run: which.base ? "base" : which.change ? "predicted" : "", title: [track.head.title, role].filter(Boolean).join(", ") });
  }

  /**
   * Returns the tracks of a rank: each of its traces, with its prediction and its base beneath.
   * @param {number} rank
   * @param {boolean} takesAnyBase or else only that of the same rank
   */
  async tracksOf(rank, takesAnyBase) {
    const { ranks, baseRanks, opening } = this.served;
    const tracesOf = (/** @type {number[]} */ all) => all.flatMap((r, trace) => (r === rank ? [trace] : []));
    const bases = takesAnyBase ? baseRanks.slice(0, 1).map(() => 0) : tracesOf(baseRanks);
    const tracks = [];
    for (const [i, trace] of tracesOf(ranks).entries()) {
      const leader = await this.track(`r${trace}`, { trace }, rank, opening.find((o) => o.rank === rank)?.role ?? "");
      const followers = [
        ...(this.change ? [await this.track(`p${trace}`, { trace, change: this.change }, rank, `predicted with ${this.change}`)] : []),
        ...(i < bases.length ? [await this.track(`b${bases[i]}`, { trace: bases[i], base: 1 }, rank, "base run")] : []),
      ];
      tracks.push(leader, ...followers.map((track) => Object.assign(track, { leader })));
    }
    return tracks;
  }

  /**
   * Stacks as many of some ranks as fit in the server's memory. More would be read again for each pan.
   * @param {number[]} wanted
   */
  async stack(wanted) {
    const [turn, { timeline }] = [++this.turn, this];
    if (wanted.length === 0) wanted = this.served.opening.length > 0 ? [...new Set(this.served.opening.map((o) => o.rank))] : [this.present[0]];
    /** @type {Track[]} */
    const tracks = [];
    let note = wanted.length > mostRanks ? `Only the first ${mostRanks} ranks are stacked.` : "";
    wanted = wanted.slice(0, mostRanks);
    const lacksBase = !wanted.some((rank) => this.served.baseRanks.includes(rank));
    for (const rank of wanted) {
      timeline.say(progressLine(`Loading rank ${rank}`));
      const more = await this.tracksOf(rank, lacksBase && rank === wanted[0]);
      if (turn !== this.turn) return;
      if (tracks.length > 0 && [...tracks, ...more].reduce((sum, track) => sum + track.head.bytes, 0) > this.served.budget) {
        note = `Rank ${rank} does not fit beside the others in ${bytes(this.served.budget)}. To stack more, start the viewer with a larger --memory.`;
        break;
      }
      tracks.push(...more);
    }
    this.known = new Map([...this.known].filter(([, track]) => tracks.includes(track)));
    this.ranks = [...new Set(tracks.map((track) => track.rank))];
    this.ranksField.value = formatRanks(this.ranks);
    timeline.remember("ranks", this.ranks.join("_"));
    timeline.say(note);
    const hadView = timeline.tracks.length > 0;
    timeline.setTracks(tracks);
    if (hadView && (timeline.to <= timeline.home[0] || timeline.from >= timeline.home[1])) this.showStep(timeline.alignedAt);
  }

  /** @param {string} change "" removes the prediction */
  async predict(change) {
    const before = this.change;
    this.change = change;
    try {
      await this.stack(this.ranks);
    } catch (error) {
      this.change = before;
      this.timeline.say("");
      throw error;
    }
    this.timeline.remember("change", this.change);
    this.timeline.showStep(this.timeline.stepInView());
  }

  /** @param {import("./source.js").Peer} peer */
  async showPeer({ trace, call, rank }) {
    const wanted = (this.timeline.chosen?.track.run === "base" ? "b" : "r") + trace;
    if (!this.present.includes(rank)) throw new Error(`Only the base run has rank ${rank}. To see it, start the viewer on that run.`);
    if (!this.ranks.includes(rank)) await this.stack([...this.ranks, rank]);
    const track = this.timeline.tracks.find(({ key }) => key === wanted);
    const spot = track && (await /** @type {ServedSource} */ (track.source).call(call));
    if (track && spot) await this.timeline.reveal(track, spot);
  }

  /** Stacks the first rank that has what is searched for, and goes there. */
  async locate() {
    const stop = new AbortController();
    this.timeline.say(el("div", {}, progressLine("Looking through the ranks"), button("Stop", () => stop.abort())));
    /** @type {number[] | null} */
    const ranks = await ask("locate", this.search.query, stop.signal).catch((error) => (stop.signal.aborted ? null : Promise.reject(error)));
    this.timeline.say(ranks?.length === 0 ? "No rank has a match." : "");
    if (!ranks?.length) return;
    await this.stack(ranks);
    await this.showLongest();
  }

  /** Chooses the longest match in view, since the first is often a speck. Without any, it goes to the next. */
  async showLongest() {
    const { timeline, search } = this;
    const found = await Promise.all(timeline.tracks.filter((track) => !track.leader).map(async (track) => {
      const spot = await /** @type {ServedSource} */ (track.source).longest(search.query, Math.floor(track.own(timeline.from)), Math.ceil(track.own(timeline.to)));
      return spot ? [{ track, spot }] : [];
    }));
    const [longest] = found.flat().sort((a, b) => b.spot[3] - a.spot[3]);
    await (longest ? timeline.reveal(longest.track, longest.spot) : search.go(1));
  }

  /** Shows what the URL has. If that is a row's key without a view, the reader has just followed its link. */
  async start() {
    const { timeline, search } = this;
    const [key, text, hasView] = [timeline.setting("find"), timeline.setting("q"), Boolean(timeline.span("zoom"))];
    if (key) timeline.say(progressLine("Finding its instances"));
    /** @type {{label: string, ranks: number[] | null, step: number | null, finds: boolean} | Error | null} */
    const answer = key ? await ask("target", { target: key }).catch((error) => error) : null;
    const target = answer instanceof Error ? null : answer;
    const inURL = timeline.setting("ranks").split("_").map((rank) => parseInt(rank)).filter((rank) => this.present.includes(rank));
    const ranks = hasView || !target ? inURL : (target.ranks ?? []);
    await this.stack(ranks).catch(async (error) => { // a prediction that this job cannot make must not hide the recording
      if (!this.change) throw error;
      timeline.remember("change", (this.change = ""));
      await this.stack(ranks);
      timeline.say(error.message);
    });
    if (answer instanceof Error) timeline.say(answer.message);
    await timeline.restore(() => this.showStep(target?.step ?? this.served.opening[0]?.step));
    await search.set(target?.finds ? { target: key } : { text: text || undefined }, target?.finds ? target.label : "");
    if (hasView || !target?.finds) return;
    await (search.total === 0 && this.ranks.length < this.present.length ? this.locate() : this.showLongest());
  }
}

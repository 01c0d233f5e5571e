// One trace on the timeline: where its rows lie, and the bars that it has at hand.

/** @typedef {import("./source.js").Bar} Bar */
/** @typedef {{label: string, first: number, rows: number, shown: number, y: number, key: string, folded: boolean}} Lane */

export const rowHeight = 17;
export const titleHeight = 24;
const laneGap = 4;
const fewRanks = 3;
/** A folded track has the first row of a useful lane if few ranks are stacked, that of an essential one always, and all rows of a whole one. */
const [useful, essential, whole] = [1, 2, 3];

export class Track {
  /** @type {Map<number, Bar[]>} by row */ bars = new Map();
  /** @type {import("./source.js").Link[]} */ links = [];
  /** @type {Lane[]} */ lanes = [];
  /** @type {Track | null} the recorded track that a base or a prediction is aligned with */ leader = null;
  /** @type {"" | "base" | "predicted"} */ run = "";
  rank = 0;
  title = "";
  y = 0;
  bottom = 0;
  folded = false;
  asked = "";
  asking = false;

  /**
   * @param {string} key names it in the URL
   * @param {import("./source.js").Source} source
   * @param {import("./source.js").Head} head
   */
  constructor(key, source, head) {
    this.key = key;
    this.source = source;
    this.head = head;
    this.offset = head.offset;
    this.title = head.title;
  }

  /** @param {number} time of its own */
  onClock(time) {
    return this.offset + time * this.head.rate;
  }

  /** @param {number} time on the timeline's clock */
  own(time) {
    return (time - this.offset) / this.head.rate;
  }

  /**
   * Places its lanes from a height down. With other tracks to make room for, it starts folded, and has only its weightier lanes.
   * @param {number} y
   * @param {Track[]} tracks
   * @param {Set<string>} toggled the keys of the tracks and lanes that are not as they were at first
   */
  layOut(y, tracks, toggled) {
    this.y = y;
    this.folded = tracks.length > 1 !== toggled.has(this.key);
    y += titleHeight;
    const leastWeight = tracks.filter((track) => !track.leader).length > fewRanks ? essential : useful;
    let first = 0;
    this.lanes = this.head.lanes.map(({ label, rows, folded, weight }, i) => {
      const key = `${this.key}.${i}`;
      const isFoldedAtFirst = folded || (this.folded && weight < whole);
      const lane = { label, first, rows, y, key, folded: rows > 1 && isFoldedAtFirst !== toggled.has(key), shown: 0 };
      if (!this.folded || weight >= leastWeight) lane.shown = lane.folded ? 1 : rows;
      y += lane.shown && lane.shown * rowHeight + laneGap;
      first += rows;
      return lane;
    });
    this.bottom = y;
  }

  /** @param {number} row */
  laneOf(row) {
    return /** @type {Lane} */ (this.lanes.findLast((lane) => lane.first <= row));
  }

  /**
   * Returns the top of a row. One that is folded away gets that of its lane, or of the title.
   * @param {number} row
   */
  yOf(row) {
    const lane = this.laneOf(row);
    return lane.shown === 0 ? this.y + 3 : lane.y + Math.min(row - lane.first, lane.shown - 1) * rowHeight;
  }

  /**
   * Returns the rows that are shown between two heights.
   * @param {number} top
   * @param {number} bottom
   */
  rowsWithin(top = -Infinity, bottom = Infinity) {
    return this.lanes.flatMap(({ first, shown, y }) =>
      Array.from({ length: shown }, (_, i) => first + i).filter((_, i) => y + (i + 1) * rowHeight > top && y + i * rowHeight <= bottom));
  }

  /**
   * Returns the step that goes with one of another track: that of the same number, or else in the same place.
   * @param {Track} other
   * @param {number} number
   */
  stepLike(other, number) {
    const { steps } = this.head;
    const place = Math.max(0, other.head.steps.findIndex(([n]) => n === number));
    return steps.find(([n]) => n === number) ?? steps.at(Math.min(place, steps.length - 1));
  }
}

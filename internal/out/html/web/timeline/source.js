// What the timeline asks of a track, whether that lies in the file or on a server.
// Times are nanoseconds on the track's own clock, which starts near its first event.

/** @typedef {[row: number, position: number, start: number, length: number]} Spot a slice */
/**
 * @typedef {object} Head
 * @property {string} title
 * @property {string} note
 * @property {number} offset with rate, puts the track's times on the timeline's clock
 * @property {number} rate
 * @property {[number, number]} span has every slice
 * @property {[number, number]} home is shown when the reader asks for the whole
 * @property {{label: string, rows: number, folded: boolean, weight: number}[]} lanes
 * @property {[number: number, start: number, length: number][]} steps
 * @property {number} bytes
 */
/**
 * @typedef {object} Bar one slice, or several that are too fine to draw apart
 * @property {number} position of the one that stands for them
 * @property {number} start
 * @property {number} length
 * @property {number} busy the part of the length that they cover
 * @property {number} count
 * @property {number} label
 * @property {string} name
 * @property {string} sort
 * @property {boolean} onPath
 * @property {boolean} matches
 */
/** @typedef {{row: number, position: number, key: string}} Link a bar with a key that other ranks' bars share */
/** @typedef {{label: string, text: string, spot: Spot | null, isCause: boolean}} Fact */
/** @typedef {{trace: number, call: number, rank: number, kind: string, lag: number, length: number}} Peer */
/**
 * @typedef {object} Details
 * @property {Spot} spot
 * @property {string} name
 * @property {string} short
 * @property {string} sort
 * @property {boolean} onPath
 * @property {Fact[] | null} facts
 * @property {{name: string, call: Spot | null, work: Spot}[] | null} launched
 * @property {Peer[] | null} peers
 * @property {[string, string][] | null} args
 */
/** @typedef {{text?: string, target?: string}} Query a name or a /pattern/, or the key of a row's instances */
/** @typedef {{time: number, row: number, position: number}} Cursor a point in the order of slices: by start, then from the top */
/** @typedef {{count: number, work: number, workTime: number, before: number, previous: Spot | null, next: Spot | null}} Found */
/** @typedef {{rows: number[], from: number, to: number, grain: number, query: Query, links: boolean}} Window */
/**
 * @typedef {object} Source
 * @property {() => Promise<Head>} head
 * @property {(window: Window) => Promise<{rows: Bar[][], links: Link[]}>} bars
 * @property {(row: number, position: number) => Promise<Details>} details
 * @property {(row: number, wanted: {position: number} | {time: number}) => Promise<Spot>} neighbour
 * @property {(query: Query, cursor: Cursor) => Promise<Found>} find
 */

const [onPath, matching] = [1, 2];

/**
 * Reads the rows that Bars in lanes.go writes. A bar's position and start count from the bar before.
 * @param {{rows: number[][] | null, labels: [string, string][] | null}} packed
 * @param {Bar[]} pool is overwritten and grown, which spares a pan tens of megabytes of garbage a second
 * @returns {Bar[][]}
 */
export function readBars({ rows, labels }, pool = []) {
  let used = 0;
  return (rows ?? []).map((numbers) => {
    const first = used;
    for (let i = 0, position = 0, end = 0; i < numbers.length; i += 7) {
      const bar = (pool[used++] ??= { position: 0, start: 0, length: 0, busy: 0, count: 0, label: 0, name: "", sort: "", onPath: false, matches: false });
      bar.position = position += numbers[i];
      bar.start = end + numbers[i + 1];
      bar.length = numbers[i + 2];
      bar.busy = bar.length - numbers[i + 3];
      bar.count = numbers[i + 4];
      bar.label = numbers[i + 5];
      bar.name = labels?.[bar.label][0] ?? "";
      bar.sort = labels?.[bar.label][1] ?? "";
      bar.onPath = (numbers[i + 6] & onPath) > 0;
      bar.matches = (numbers[i + 6] & matching) > 0;
      end = bar.start + bar.length;
    }
    return pool.slice(first, used);
  });
}

/**
 * Returns how many items come before the first for which a test holds. It must hold for all after that.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} test
 */
export function countBefore(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * Returns the bar at a time, or else the one that is closest to it.
 * @param {Bar[]} bars
 * @param {number} time
 * @returns {Bar | undefined}
 */
export function nearest(bars, time) {
  const next = countBefore(bars, (bar) => bar.start > time);
  const [before, after] = [bars[next - 1], bars[next]];
  return !after || (before && time - before.start - before.length < after.start - time) ? before : after;
}

// What lies along the scrub bar: the cuts, and each frame's worst error as the server measures it.

import { frameNumber } from "./captions.js";
import { find, part } from "./page.js";
import { BEYOND } from "./render.js";

/** @import { Clip, Measured } from "./server.js" */

/** The graph's height, in tolerances. */
const HEIGHT = 1.25;
/** A long clip is drawn in so many bars, each the worst of its frames. */
const MOST_BARS = 1000;

export class Timeline {
  #clip;
  /** For each frame so far, the largest share of a tolerance; null if it could not be measured. @type {(number | null)[]} */
  #shares = [];

  /** @param {Clip} clip */
  constructor(clip) {
    this.#clip = clip;
    const last = clip.times.length - 1;
    for (const cut of clip.cuts) {
      part("cuts").appendChild(document.createElement("i")).style.left = `${(100 * (cut - 0.5)) / last}%`;
    }
    const graph = find("graph", SVGSVGElement);
    graph.toggleAttribute("hidden", clip.source === null);
    graph.setAttribute("viewBox", `0 ${-HEIGHT} ${Math.max(last, 1)} ${HEIGHT}`);
    find("limit", SVGPathElement).setAttribute("d", `M0 -1H${Math.max(last, 1)}`);
  }

  /** How many frames have been measured. */
  get length() {
    return this.#shares.length;
  }

  get isComplete() {
    return this.#clip.source === null || this.length === this.#clip.times.length;
  }

  /** The index of the frame that has the largest share so far. */
  get worst() {
    const shares = this.#shares.map((share) => share ?? Infinity);
    return shares.reduce((worst, share, index) => (share > shares[worst] ? index : worst), 0);
  }

  /** Adds the next frames. @param {Measured} measured */
  add({ shares, failure }) {
    this.#shares = this.#shares.concat(shares);
    if (shares.length > 0) this.#draw();
    if (shares.length > 0 || failure) part("verdict").textContent = [this.#verdict(), failure].filter(Boolean).join("\n");
  }

  #draw() {
    const last = Math.max(this.#clip.times.length - 1, 1);
    const width = Math.ceil(last / MOST_BARS);
    const paths = { within: "", beyond: "" };
    for (let first = 0; first < this.length; first += width) {
      const share = Math.max(...this.#shares.slice(first, first + width).map((share) => share ?? Infinity));
      const [left, right] = [Math.max(first - 0.5, 0), Math.min(first + width - 0.5, last)];
      paths[share > BEYOND ? "beyond" : "within"] += `M${left} 0V${-Math.min(share, HEIGHT)}H${right}V0Z`;
    }
    for (const [id, path] of Object.entries(paths)) find(id, SVGPathElement).setAttribute("d", path);
  }

  /** @returns {string} */
  #verdict() {
    const beyond = this.#shares.flatMap((share, index) => (share !== null && share > BEYOND ? [index] : []));
    if (beyond.length === 0) return "";
    const limit = this.#clip.bounded ? "the tolerance" : "the error that the file states";
    const frames = `${beyond.length} of ${this.length} frames, from frame ${frameNumber(this.#clip, beyond[0])} on`;
    return `The source is beyond ${limit} in ${frames}, so the file cannot stand in for it.`;
  }
}

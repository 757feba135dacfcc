// The words and figures around the picture.

import { part } from "./page.js";
import { BEYOND, HEAT } from "./render.js";

/** @import { Clip, Miss, Picture } from "./server.js" */

/** Each with its length in metres, the longest first. @type {[string, number][]} */
const UNITS = [["m", 1], ["cm", 1e-2], ["mm", 1e-3], ["µm", 1e-6]];

/** @param {number} value @returns {string} */
const brief = (value) => String(Number(value.toPrecision(3)));

/** @param {Clip} clip @param {number} index @returns {string} */
export const frameNumber = (clip, index) => String(Number(clip.times[index].toFixed(3)));

/** @param {Clip} clip @param {number} length In the file's units. @returns {string} */
function distance({ metres_per_unit: unit }, length) {
  if (unit === null) return `${brief(length)} units`;
  const [name, size] = UNITS.find(([, size]) => length * unit >= size) ?? UNITS[UNITS.length - 1];
  return `${brief((length * unit) / size)} ${name}`;
}

/** Fills in what holds for the whole clip. @param {Clip} clip */
export function captionClip(clip) {
  const scales = [...new Set(clip.scales.map((scale) => distance(clip, scale)))];
  const scale = scales.length > 1 ? `${scales.join(" to ")}, by object` : scales[0];
  const size = clip.bytes < 1e6 ? `${brief(clip.bytes / 1e3)} kB` : `${brief(clip.bytes / 1e6)} MB`;
  document.title = part("name").textContent = clip.name;
  part("facts").textContent = `${size} · ${clip.bounded ? `tolerance ${scale}` : "no tolerance"}`;
  part("notes").textContent = clip.notes.join("\n");
  part("scale").textContent = `${clip.bounded ? "tolerance" : "worst error"}, ${scale}`;
  part("ramp").style.background = `linear-gradient(to right, ${HEAT.map((it) => `rgb(${it.join()})`).join()})`;
}

/** @param {Miss} miss @returns {string} */
const where = ({ vertex, object }) => `vertex ${vertex} of ${object}`;

/** @param {Clip} clip @param {Miss} worst @param {boolean} isLargest @returns {string} */
function describeWorst(clip, worst, isLargest) {
  if (worst.error === null) return `The source is not a number at ${where(worst)}`;
  if (worst.error === 0) return "No error in this frame";
  // The header has the tolerance, if there is only one.
  const tolerance = clip.scales[0] === clip.scales[1] ? "its tolerance" : `its tolerance of ${distance(clip, worst.scale)}`;
  const share = worst.share > BEYOND ? `beyond ${tolerance}` : `${Math.round(100 * worst.share)}% of ${tolerance}`;
  const title = isLargest ? "Worst in this frame" : `Largest share of ${clip.bounded ? "a tolerance" : "the colour scale"}`;
  return `${title}: ${distance(clip, worst.error)} at ${where(worst)}${clip.bounded ? `, ${share}` : ""}`;
}

/** Fills in what holds for one frame. @param {Clip} clip @param {Picture} picture */
export function captionPicture(clip, { query, worst, largest }) {
  part("frame").textContent = `Frame ${frameNumber(clip, query.index)}`;
  part("legend").hidden = query.colour !== "error";
  // Where objects have tolerances of their own, a smaller error may be the worse one.
  const isLargest = largest?.error === worst?.error;
  part("worst").textContent = worst && describeWorst(clip, worst, isLargest);
  const showsLargest = !isLargest && largest?.error;
  part("largest").textContent = showsLargest ? `Largest error: ${distance(clip, showsLargest)} at ${where(largest)}` : "";
}

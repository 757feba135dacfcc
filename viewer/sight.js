// Whether a picture's triangles stand between a point and the eye.

/** @import { Picture } from "./server.js" */

/** A triangle that is hit within this share of the way is one of the point's own. */
const OWN = 1e-4;

/** @param {number[]} a @param {number[]} b @returns {number} */
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
/** @param {number[]} a @param {number[]} b @returns {number[]} */
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

/** @param {Picture} picture @param {number[]} point @param {number[]} way From the point to the eye. @returns {boolean} */
export function isInSight({ floats, indices }, point, way) {
  /** A corner, seen from the point. @param {number} corner @returns {number[]} */
  const at = (corner) => {
    const first = 3 * indices.all[corner];
    return [floats[first] - point[0], floats[first + 1] - point[1], floats[first + 2] - point[2]];
  };
  for (let corner = indices.counts[0] + indices.counts[1]; corner < indices.all.length; corner += 3) {
    const [a, b, c] = [at(corner), at(corner + 1), at(corner + 2)];
    // The line passes through a triangle if it passes all three sides the same way round.
    const across = cross(b, c);
    const sides = [dot(way, across), dot(way, cross(c, a)), dot(way, cross(a, b))];
    if (Math.min(...sides) < 0 && Math.max(...sides) > 0) continue;
    const share = dot(a, across) / (sides[0] + sides[1] + sides[2]);
    if (share > OWN && share < 1) return false;
  }
  return true;
}

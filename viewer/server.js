// The three questions that the page asks. src/jobs/view/ answers them, and describes the fields.

/**
 * @typedef {{ centre: number[], radius: number }} Ball
 * @typedef {{ id: string, name: string, source: string | null, bytes: number, times: number[], fps: number | null,
 *   up: number | null, metres_per_unit: number | null, cuts: number[], scales: [number, number], bounded: boolean,
 *   centre: number[], ball: Ball, notes: string[] }} Clip
 * @typedef {{ shares: (number | null)[], failure: string | null }} Measured
 * @typedef {{ index: number, colour: string, source: boolean }} Query
 * @typedef {{ object: string, vertex: number, position: number[], error: number | null, scale: number,
 *   share: number }} Miss
 * @typedef {{ revision: number, vertices: number, indices: number[] | null, ball: Ball | null, worst: Miss | null,
 *   largest: Miss | null }} Header
 * @typedef {{ revision: number, counts: number[], all: Uint32Array }} Indices Points, lines, then triangles.
 * @typedef {Omit<Header, "indices"> & { query: Query, floats: Float32Array, indices: Indices }} Picture
 */

import { setTrouble } from "./page.js";

/** A vertex has a position, a normal and a value. Each kind has its own run of the floats. */
export const FLOATS = [3, 3, 1];

/** The milliseconds after which the page says that it is waiting. */
const PATIENCE = 3000;
/** The status of an answer to a page whose clip is no longer the one that is served. */
const REPLACED = 409;

/** @type {Indices} */
let indices = { revision: 0, counts: [], all: new Uint32Array() };
/** The questions that have waited for longer than that. */
let overdue = 0;

/** @param {number} change */
function countOverdue(change) {
  overdue += change;
  const advice = "A large frame can take this long. If it lasts, look at the terminal of i3d-gpu view.";
  setTrouble("silence", overdue > 0 ? `The viewer is not answering. ${advice}` : undefined);
}

/** @param {string} path @returns {Promise<{ response: Response, bytes: ArrayBuffer }>} */
async function receive(path) {
  let isOverdue = false;
  const timer = setTimeout(() => {
    isOverdue = true;
    countOverdue(1);
  }, PATIENCE);
  try {
    const response = await fetch(path);
    return { response, bytes: await response.arrayBuffer() };
  } catch (cause) {
    throw new Error("The viewer has stopped. Run i3d-gpu view again.", { cause });
  } finally {
    clearTimeout(timer);
    if (isOverdue) countOverdue(-1);
  }
}

/** @param {ArrayBuffer} bytes @returns {string} */
const text = (bytes) => new TextDecoder().decode(bytes);

/** @param {string} path @returns {Promise<ArrayBuffer>} */
async function ask(path) {
  const { response, bytes } = await receive(path);
  if (response.status === REPLACED) {
    location.reload();
    // This page has nothing more to do.
    await new Promise(() => {});
  }
  if (!response.ok) throw new Error(text(bytes));
  return bytes;
}

/** @returns {Promise<Clip>} */
export async function fetchClip() {
  return JSON.parse(text(await ask("clip")));
}

/** The frames that have been measured, from an index on. @param {Clip} clip @param {number} index @returns {Promise<Measured>} */
export async function fetchErrors(clip, index) {
  return JSON.parse(text(await ask(`errors?clip=${clip.id}&index=${index}`)));
}

/** @param {Clip} clip @param {Query} query @returns {Promise<Picture>} */
export async function fetchPicture(clip, query) {
  const { index, colour, source } = query;
  const bytes = await ask(`frame?clip=${clip.id}&index=${index}&colour=${colour}&source=${source}&known=${indices.revision}`);
  const length = new DataView(bytes).getUint32(0, true);
  /** @type {Header} */
  const header = JSON.parse(text(bytes.slice(4, 4 + length)));
  const { revision, vertices, indices: counts } = header;
  const floats = new Float32Array(bytes, 4 + length, vertices * FLOATS.reduce((sum, count) => sum + count));
  if (counts) indices = { revision, counts, all: new Uint32Array(bytes, floats.byteOffset + floats.byteLength) };
  return { ...header, query, floats, indices };
}

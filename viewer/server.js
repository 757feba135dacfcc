// The two questions that the page asks. src/jobs/view/ answers them, and describes the fields.

/**
 * @typedef {{ centre: number[], radius: number }} Ball
 * @typedef {{ name: string, source: string | null, bytes: number, times: number[], fps: number | null,
 *   up: number | null, cuts: number[], scales: [number, number], bounded: boolean, ball: Ball,
 *   notes: string[] }} Clip
 * @typedef {{ index: number, colour: string, source: boolean }} Query
 * @typedef {{ object: string, vertex: number, error: number, share: number }} Worst
 * @typedef {{ revision: number, vertices: number, indices: number[] | null, ball: Ball | null,
 *   worst: Worst | null }} Header
 * @typedef {{ revision: number, counts: number[], all: Uint32Array }} Indices Points, lines, then triangles.
 * @typedef {{ query: Query, vertices: number, floats: Float32Array, indices: Indices, ball: Ball | null,
 *   worst: Worst | null }} Picture
 */

/** A vertex has a position, a normal and a value. Each kind has its own run of the floats. */
export const FLOATS = [3, 3, 1];

/** @type {Indices} */
let indices = { revision: 0, counts: [], all: new Uint32Array() };

/** @param {string} path @returns {Promise<Response>} */
async function ask(path) {
  const response = await fetch(path).catch((/** @type {unknown} */ cause) => {
    throw new Error("The viewer has stopped. Run i3d-gpu view again.", { cause });
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @returns {Promise<Clip>} */
export async function fetchClip() {
  return (await ask("clip")).json();
}

/** @param {Query} query @returns {Promise<Picture>} */
export async function fetchPicture(query) {
  const { index, colour, source } = query;
  const response = await ask(`frame?index=${index}&colour=${colour}&source=${source}&known=${indices.revision}`);
  const bytes = await response.arrayBuffer();
  const length = new DataView(bytes).getUint32(0, true);
  /** @type {Header} */
  const header = JSON.parse(new TextDecoder().decode(bytes.slice(4, 4 + length)));
  const { revision, vertices, indices: counts, ball, worst } = header;
  const floats = new Float32Array(bytes, 4 + length, vertices * FLOATS.reduce((sum, count) => sum + count));
  if (counts) indices = { revision, counts, all: new Uint32Array(bytes, floats.byteOffset + floats.byteLength) };
  return { query, vertices, floats, indices, ball, worst };
}

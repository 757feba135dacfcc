// The controls, and the loop that keeps the picture in step with them.

import { Camera } from "./camera.js";
import { BEYOND, HEAT, Renderer } from "./render.js";
import { fetchClip, fetchPicture } from "./server.js";

/** @import { Clip, Picture, Query } from "./server.js" */

/** For a clip that names no rate. */
const USUAL_FPS = 24;

/** @template {HTMLElement} T @param {string} id @param {new () => T} type @returns {T} */
function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`The page lacks #${id}.`);
  return element;
}

/** @param {string} id @returns {HTMLElement} */
const part = (id) => find(id, HTMLElement);
/** @param {number} value @returns {string} */
const brief = (value) => String(Number(value.toPrecision(3)));
/** @param {number} time @returns {string} */
const frameNumber = (time) => String(Number(time.toFixed(3)));

const canvas = find("canvas", HTMLCanvasElement);
const choices = find("choices", HTMLFormElement);
const follow = find("follow", HTMLInputElement);
const scrub = find("scrub", HTMLInputElement);
const source = find("source", HTMLInputElement);
const up = find("up", HTMLSelectElement);

/** @param {unknown} error */
function complain(error) {
  part("message").textContent = error instanceof Error ? error.message : String(error);
  part("message").hidden = false;
}

/** Fills in what holds for the whole clip. @param {Clip} clip */
function present(clip) {
  const last = clip.times.length - 1;
  const scale = [...new Set(clip.scales.map(brief))].join(" to ");
  const size = clip.bytes < 1e6 ? `${brief(clip.bytes / 1e3)} kB` : `${brief(clip.bytes / 1e6)} MB`;
  document.title = part("name").textContent = clip.name;
  part("facts").textContent = `${size} · ${clip.bounded ? `tolerance ${scale}` : "no tolerance"}`;
  part("notes").textContent = clip.notes.join("\n");
  part("scale").textContent = `${clip.bounded ? "tolerance" : "worst error"}, ${scale}`;
  part("ramp").style.background = `linear-gradient(to right, ${HEAT.map((it) => `rgb(${it.join()})`).join()})`;
  for (const cut of clip.cuts) {
    part("cuts").appendChild(document.createElement("i")).style.left = `${(100 * (cut - 0.5)) / last}%`;
  }
  scrub.max = String(last);
  scrub.title = "Marks show the cuts between segments";
  up.value = String(clip.up ?? 1);
  for (const input of [source, find("error", HTMLInputElement)]) {
    input.disabled = clip.source === null;
    if (input.disabled) input.parentElement?.setAttribute("title", "Needs the source: i3d-gpu view FILE SOURCE");
  }
}

/** Fills in what holds for one frame. @param {Clip} clip @param {Picture} picture */
function caption(clip, { query, worst }) {
  part("frame").textContent = `Frame ${frameNumber(clip.times[query.index])}`;
  part("legend").hidden = query.colour !== "error";
  part("message").hidden = true;
  if (!worst) return part("worst").replaceChildren();
  const share = worst.share > BEYOND ? ", beyond the tolerance," : ` (${Math.round(100 * worst.share)}%)`;
  const where = `${clip.bounded ? share : ""} at vertex ${worst.vertex} of ${worst.object}`;
  part("worst").textContent = worst.error > 0 ? `Worst error ${brief(worst.error)}${where}` : "No error";
}

/** Moves the scrub bar with the clock. Frames that come too late are skipped. */
class Clock {
  #clip;
  /** When playback passed the clip's first frame, in milliseconds. @type {number | undefined} */
  #start;

  /** @param {Clip} clip */
  constructor(clip) {
    this.#clip = clip;
  }

  get isPlaying() {
    return this.#start !== undefined;
  }

  set isPlaying(isPlaying) {
    this.#start = isPlaying ? performance.now() - this.#offset(scrub.valueAsNumber) : undefined;
    part("play").textContent = isPlaying ? "Pause" : "Play";
  }

  /** @param {number} index @returns {number} */
  #offset(index) {
    const { times, fps } = this.#clip;
    return (1000 * (times[index] - times[0])) / (fps ?? USUAL_FPS);
  }

  tick() {
    const last = this.#clip.times.length - 1;
    if (this.#start === undefined || last === 0) return;
    const now = (performance.now() - this.#start) % ((this.#offset(last) * (last + 1)) / last);
    scrub.valueAsNumber = this.#clip.times.findLastIndex((_, index) => this.#offset(index) <= now);
  }

  /** @param {number} frames */
  step(frames) {
    const count = this.#clip.times.length;
    this.isPlaying = false;
    scrub.valueAsNumber = (scrub.valueAsNumber + frames + count) % count;
  }
}

/** @param {Clock} clock */
function listen(clock) {
  const toggle = () => (clock.isPlaying = !clock.isPlaying);
  /** @type {Record<string, (() => unknown) | undefined>} */
  const keys = { " ": toggle, ArrowLeft: () => clock.step(-1), ArrowRight: () => clock.step(1), s: () => source.click() };
  part("play").onclick = toggle;
  scrub.onpointerdown = scrub.oninput = () => clock.step(0);
  // A choice has the keys only if they reached it: after a click they still play and step.
  choices.onclick = ({ detail, target }) => {
    const input = detail > 0 && target instanceof Element ? target.closest("label")?.control : undefined;
    setTimeout(() => input?.blur());
  };
  document.onkeydown = (event) => {
    const action = keys[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || choices.matches(":focus-within")) return;
    event.preventDefault();
    action();
  };
}

/** @returns {Query} */
function wanted() {
  return { index: scrub.valueAsNumber, colour: String(new FormData(choices).get("colour")), source: source.checked };
}

async function main() {
  const clip = await fetchClip();
  present(clip);
  const [renderer, clock] = [new Renderer(canvas), new Clock(clip)];
  const draw = () => {
    camera.up = Number(up.value);
    renderer.draw(camera);
  };
  const camera = new Camera(canvas, clip.ball, draw);
  up.onchange = draw;
  new ResizeObserver(draw).observe(canvas);
  listen(clock);
  clock.isPlaying = true;

  // One request at a time, always for what is wanted now.
  for (let asked = ""; ; await new Promise(requestAnimationFrame)) {
    clock.tick();
    const query = wanted();
    if (JSON.stringify(query) === asked) continue;
    asked = JSON.stringify(query);
    try {
      const picture = await fetchPicture(query);
      renderer.load(picture);
      if (picture.ball) camera.watch(picture.ball, follow.checked);
      caption(clip, picture);
      draw();
    } catch (error) {
      clock.isPlaying = false;
      complain(error);
    }
  }
}

main().catch(complain);

// The controls, and the loops that keep the picture and the timeline in step with them.

import { Camera } from "./camera.js";
import { captionClip, captionPicture } from "./captions.js";
import { find, part, setTrouble } from "./page.js";
import { Renderer } from "./render.js";
import { fetchClip, fetchErrors, fetchPicture } from "./server.js";
import { isInSight } from "./sight.js";
import { Timeline } from "./timeline.js";

/** @import { Clip, Picture, Query } from "./server.js" */

/** For a clip that names no rate. */
const USUAL_FPS = 24;
/** The milliseconds between two questions for news: while frames are being measured, and after that. */
const EAGER = 200;
const IDLE = 1000;

const canvas = find("canvas", HTMLCanvasElement);
const choices = find("choices", HTMLFormElement);
const follow = find("follow", HTMLInputElement);
const scrub = find("scrub", HTMLInputElement);
const source = find("source", HTMLInputElement);

/** @param {string} name @returns {string} */
const chosen = (name) => String(new FormData(choices).get(name));
/** @param {number} milliseconds @returns {Promise<void>} */
const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

/** @param {Clip} clip */
function setUpControls(clip) {
  scrub.max = String(clip.times.length - 1);
  scrub.title = "Marks show the cuts between segments, and bars each frame's worst share of the tolerance";
  const axes = choices.elements.namedItem("up");
  if (axes instanceof RadioNodeList) axes.value = String(clip.up ?? 1);
  part("jump").hidden = clip.source === null;
  for (const input of [source, find("error", HTMLInputElement)]) {
    input.disabled = clip.source === null;
    if (input.disabled) input.parentElement?.setAttribute("title", "Needs the source: i3d-gpu view FILE SOURCE");
  }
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

/** The latest picture on the canvas, with a ring round its worst vertex. */
class View {
  #clip;
  #camera;
  #renderer = new Renderer(canvas);
  /** @type {Picture | undefined} */
  #picture;
  /** The index of the frame whose worst vertex the camera is to turn to. @type {number | undefined} */
  #goal;

  /** @param {Clip} clip */
  constructor(clip) {
    this.#clip = clip;
    this.#camera = new Camera(canvas, clip.ball, () => this.#draw());
    choices.onchange = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe(canvas);
    canvas.addEventListener("webglcontextlost", (event) => {
      // Only then does the browser try to give it back.
      event.preventDefault();
      setTrouble("context", "The browser has lost its GPU. If the picture does not come back, reload the page.");
    });
    canvas.addEventListener("webglcontextrestored", () => {
      this.#renderer = new Renderer(canvas);
      if (this.#picture) this.show(this.#picture);
      setTrouble("context");
    });
  }

  /** @param {Picture} picture */
  show(picture) {
    this.#picture = picture;
    this.#renderer.load(picture);
    if (picture.ball) this.#camera.watch(picture.ball, follow.checked);
    captionPicture(this.#clip, picture);
    this.#draw();
  }

  /** Turns to the worst vertex of a frame, once that shows. @param {number} index */
  aimAtWorst(index) {
    this.#goal = index;
    this.#draw();
  }

  #draw() {
    this.#camera.up = Number(chosen("up"));
    const picture = this.#picture;
    const worst = picture?.worst;
    const point = worst && worst.error !== 0 ? worst.position.map((part, axis) => part - this.#clip.centre[axis]) : undefined;
    if (picture && picture.query.index === this.#goal) {
      if (point) this.#camera.aimAt(point, (way) => isInSight(picture, point, way));
      this.#goal = undefined;
    }
    this.#renderer.draw(this.#camera);

    const place = point && chosen("colour") === "error" && this.#camera.project(point, canvas.width / canvas.height);
    const marker = part("marker");
    marker.hidden = !place;
    if (place) [marker.style.left, marker.style.top] = place.map((share) => `${100 * share}%`);
  }
}

/** @param {Clock} clock @param {View} view @param {Timeline} timeline */
function listen(clock, view, timeline) {
  const toggle = () => (clock.isPlaying = !clock.isPlaying);
  const jump = () => {
    if (timeline.length === 0) return;
    clock.isPlaying = false;
    scrub.valueAsNumber = timeline.worst;
    find("error", HTMLInputElement).checked = true;
    view.aimAtWorst(timeline.worst);
  };
  /** @type {Record<string, (() => unknown) | undefined>} */
  const keys = {
    " ": toggle,
    arrowleft: () => clock.step(-1),
    arrowright: () => clock.step(1),
    s: () => source.click(),
    w: jump,
  };
  part("play").onclick = toggle;
  part("jump").onclick = jump;
  scrub.onpointerdown = scrub.oninput = () => clock.step(0);
  // A choice has the keys only if they reached it: after a click they still play and step.
  choices.onclick = ({ detail, target }) => {
    const input = detail > 0 && target instanceof Element ? target.closest("label")?.control : undefined;
    setTimeout(() => input?.blur());
  };
  document.onkeydown = (event) => {
    const action = keys[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || choices.matches(":focus-within")) return;
    event.preventDefault();
    action();
  };
}

/** Asks for one picture at a time, always for what is wanted now. @param {Clip} clip @param {Clock} clock @param {View} view */
async function play(clip, clock, view) {
  for (let asked = ""; ; await new Promise(requestAnimationFrame)) {
    clock.tick();
    /** @type {Query} */
    const query = { index: scrub.valueAsNumber, colour: chosen("colour"), source: source.checked };
    if (JSON.stringify(query) === asked) continue;
    asked = JSON.stringify(query);
    try {
      view.show(await fetchPicture(clip, query));
      setTrouble("picture");
    } catch (error) {
      clock.isPlaying = false;
      setTrouble("picture", error);
    }
  }
}

/** Goes on asking once all frames are measured, so that a paused page too learns of a new file or a dead server.
 * @param {Clip} clip @param {Timeline} timeline */
async function watch(clip, timeline) {
  for (; ; await pause(timeline.isComplete ? IDLE : EAGER)) {
    try {
      timeline.add(await fetchErrors(clip, timeline.length));
      setTrouble("news");
    } catch (error) {
      setTrouble("news", error);
    }
  }
}

async function main() {
  const clip = await fetchClip();
  captionClip(clip);
  setUpControls(clip);
  const clock = new Clock(clip);
  const view = new View(clip);
  const timeline = new Timeline(clip);
  listen(clock, view, timeline);
  clock.isPlaying = true;
  await Promise.all([play(clip, clock, view), watch(clip, timeline)]);
}

main().catch((/** @type {unknown} */ error) => setTrouble("start", error));

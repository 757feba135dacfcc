// A camera that orbits a point, and the pointer gestures that move it.

/** @import { Ball } from "./server.js" */

/** The tangent of half the field of view. */
const SPREAD = 0.3;
const RADIANS_PER_PIXEL = 0.007;
/** The turns to try, in radians across and over, the least first. */
const TURNS = [0, 1, -1, 2, -2, 3, -3, 4]
  .flatMap((across) => [0, 1, -1, -2].map((over) => [(across * Math.PI) / 4, (over * Math.PI) / 4]))
  .sort((a, b) => Math.hypot(...a) - Math.hypot(...b));

export class Camera {
  /** The axis that points up. */
  up = 1;
  #yaw = 0.6;
  #pitch = 0.45;
  #distance = 1;
  #target = [0, 0, 0];
  /** Round the latest picture. @type {Ball | undefined} */
  #subject;

  /** @param {HTMLElement} surface @param {Ball} whole Round the clip. @param {() => void} onMove */
  constructor(surface, whole, onMove) {
    this.#fit(whole);
    surface.onpointerdown = (event) => surface.setPointerCapture(event.pointerId);
    surface.oncontextmenu = (event) => event.preventDefault();
    surface.onpointermove = ({ pointerId, buttons, shiftKey, movementX: x, movementY: y }) => {
      if (!surface.hasPointerCapture(pointerId)) return;
      const side = Math.min(surface.clientWidth, surface.clientHeight);
      if (shiftKey || buttons > 1) this.#pan(x / side, y / side);
      else this.#orbit(x * RADIANS_PER_PIXEL, y * RADIANS_PER_PIXEL);
      onMove();
    };
    surface.onwheel = (event) => {
      event.preventDefault();
      const wanted = this.#distance * Math.exp(event.deltaY / 600);
      const distance = Math.min(Math.max(wanted, whole.radius / 1e5), whole.radius * 1e3);
      // What lies under the pointer, as far away as the point that is orbited, stays there.
      const closing = 1 - distance / this.#distance;
      const side = Math.min(surface.clientWidth, surface.clientHeight);
      const [x, y] = [event.offsetX - surface.clientWidth / 2, event.offsetY - surface.clientHeight / 2];
      this.#pan((-closing * x) / side, (-closing * y) / side);
      this.#distance = distance;
      onMove();
    };
    surface.ondblclick = () => {
      this.#fit(this.#subject ?? whole);
      onMove();
    };
  }

  /** Notes where the latest picture is. @param {Ball} subject @param {boolean} follows */
  watch(subject, follows) {
    const before = (follows && this.#subject) || subject;
    this.#target = this.#target.map((part, axis) => part + subject.centre[axis] - before.centre[axis]);
    this.#subject = subject;
  }

  /**
   * Orbits this point from now on, and turns no further than it must to see it.
   * @param {number[]} point @param {(way: number[]) => boolean} isInSight Is given the way from there to the eye.
   */
  aimAt(point, isInSight) {
    this.#target = [...point];
    const [yaw, pitch] = [this.#yaw, this.#pitch];
    for (const [across, over] of TURNS) {
      this.#orbit(across, over);
      if (isInSight(this.#axes()[2].map((part) => part * this.#distance))) return;
      [this.#yaw, this.#pitch] = [yaw, pitch];
    }
  }

  /**
   * Where a point shows, as shares of the view from its left and its top; nothing if it lies behind the eye.
   * @param {number[]} point @param {number} aspect @returns {number[] | undefined}
   */
  project(point, aspect) {
    const { view, lens } = this.matrices(aspect);
    const [x, y, z] = [0, 1, 2].map((row) => point.reduce((sum, part, i) => sum + view[4 * i + row] * part, view[12 + row]));
    return z < 0 ? [(1 - (lens[0] * x) / z) / 2, (1 + (lens[5] * y) / z) / 2] : undefined;
  }

  /** @param {Ball} ball */
  #fit({ centre, radius }) {
    [this.#target, this.#distance] = [[...centre], radius / SPREAD];
  }

  /** @param {number} x @param {number} y */
  #orbit(x, y) {
    this.#yaw -= x;
    this.#pitch = Math.min(Math.max(this.#pitch + y, -Math.PI / 2), Math.PI / 2);
  }

  /** By shares of the view's shorter side. @param {number} x @param {number} y */
  #pan(x, y) {
    const [right, above] = this.#axes();
    const height = 2 * SPREAD * this.#distance;
    for (const axis of [0, 1, 2]) this.#target[axis] += height * (y * above[axis] - x * right[axis]);
  }

  /** Rightwards, upwards and towards the eye. @returns {number[][]} */
  #axes() {
    const [sinYaw, cosYaw] = [Math.sin(this.#yaw), Math.cos(this.#yaw)];
    const [sinPitch, cosPitch] = [Math.sin(this.#pitch), Math.cos(this.#pitch)];
    const withYUp = [
      [cosYaw, 0, -sinYaw],
      [-sinPitch * sinYaw, cosPitch, -sinPitch * cosYaw],
      [cosPitch * sinYaw, sinPitch, cosPitch * cosYaw],
    ];
    const shift = 4 - this.up;
    return withYUp.map((axis) => [axis[shift % 3], axis[(shift + 1) % 3], axis[(shift + 2) % 3]]);
  }

  /**
   * Two matrices, column by column: into the eye's space, in units of its distance, and from there to the screen.
   * @param {number} aspect
   * @returns {{ view: number[], lens: number[] }}
   */
  matrices(aspect) {
    const axes = this.#axes().map((axis) => axis.map((part) => part / this.#distance));
    const [x, y, z] = axes.map((axis) => -axis.reduce((sum, part, i) => sum + part * this.#target[i], 0));
    const view = [...[0, 1, 2].flatMap((i) => [...axes.map((axis) => axis[i]), 0]), x, y, z - 1, 1];
    // There is no far plane, and the near one keeps to the eye's distance, so every scale has the same depth precision.
    const [near, zoom] = [0.02, Math.min(aspect, 1) / SPREAD];
    return { view, lens: [zoom / aspect, 0, 0, 0, 0, zoom, 0, 0, 0, 0, -1, -1, 0, 0, -2 * near, 0] };
  }
}

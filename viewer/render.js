// Draws a picture with WebGL2.

import { FLOATS } from "./server.js";

/** @import { Camera } from "./camera.js" */
/** @import { Indices, Picture } from "./server.js" */

/** The heat map's colours, from no error to the whole tolerance. They also rise in lightness. */
export const HEAT = [
  [66, 84, 176],
  [40, 146, 170],
  [110, 190, 110],
  [250, 205, 70],
  [255, 246, 220],
];

/** A share of the tolerance beyond this is no rounding of the picture's own. */
export const BEYOND = 1.0001;

const VERTEX = `#version 300 es
uniform mat4 view, lens;
uniform float pointSize;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in float value;
out vec3 facing, place;
out float share;
flat out float label;

void main() {
  place = (view * vec4(position, 1)).xyz;
  facing = mat3(view) * normal / length(view[0].xyz);
  share = label = value;
  gl_Position = lens * vec4(place, 1);
  gl_PointSize = pointSize;
}`;

const FRAGMENT = `#version 300 es
precision highp float;
const vec3 HEAT[] = vec3[](${HEAT.map((colour) => `vec3(${colour.join()}) / 255.`).join()});
const float LAST = ${HEAT.length - 1}.;
uniform bool isSurface, isHeat, isLabelled;
in vec3 facing, place;
in float share;
flat in float label;
out vec4 colour;

vec3 heat() {
  float along = clamp(share, 0., 1.) * LAST, low = min(floor(along), LAST - 1.);
  return share > ${BEYOND} ? vec3(1, 0, .5) : mix(HEAT[int(low)], HEAT[int(low) + 1], along - low);
}

// Steps of the golden ratio keep labels with close numbers far apart in hue.
vec3 hue() {
  vec2 turn = vec2(uint(label) * uvec2(2654435769u, 1779033703u) >> 8) / 16777216.;
  return .55 + .2 * turn.y + .28 * cos(6.2832 * (turn.x + vec3(.55, .22, .89)));
}

// Both sides of a face are lit alike.
float light() {
  if (!isSurface) return clamp(1.9 + place.z, .55, 1.);
  vec3 normal = normalize(faceforward(facing, place, facing));
  float key = max(dot(normal, normalize(vec3(-.45, .65, .6))), 0.);
  return sqrt(.06 + .72 * key + .22 * normal.z * normal.z);
}

void main() {
  vec3 base = isHeat ? heat() : isLabelled ? hue() : vec3(.86, .84, .8);
  // Shadows must not pass for a smaller error.
  colour = vec4(base * (isHeat ? mix(light(), 1., .55) : light()), 1);
}`;

/** @param {WebGL2RenderingContext} gl @returns {WebGLProgram} */
function link(gl) {
  const program = gl.createProgram();
  for (const [kind, source] of new Map([[Number(gl.VERTEX_SHADER), VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]])) {
    const shader = gl.createShader(kind);
    if (!shader) throw new Error("The browser has lost its GPU. Reload the page.");
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw new Error(String(gl.getShaderInfoLog(shader)));
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(String(gl.getProgramInfoLog(program)));
  return program;
}

export class Renderer {
  /** @type {HTMLCanvasElement} */
  #canvas;
  /** @type {WebGL2RenderingContext} */
  #gl;
  /** @type {WebGLProgram} */
  #program;
  /** @type {Indices | undefined} */
  #indices;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    const gl = canvas.getContext("webgl2");
    if (!gl) throw new Error("This browser has no WebGL2.");
    [this.#canvas, this.#gl, this.#program] = [canvas, gl, link(gl)];
    gl.useProgram(this.#program);
    gl.enable(gl.DEPTH_TEST);
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
  }

  /** @param {string} name @returns {WebGLUniformLocation | null} */
  #uniform(name) {
    return this.#gl.getUniformLocation(this.#program, name);
  }

  /** @param {Picture} picture */
  load({ query, vertices, floats, indices }) {
    const gl = this.#gl;
    gl.bufferData(gl.ARRAY_BUFFER, floats, gl.STREAM_DRAW);
    let offset = 0;
    for (const [location, count] of FLOATS.entries()) {
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, count, gl.FLOAT, false, 0, offset);
      offset += 4 * count * vertices;
    }
    if (indices !== this.#indices) gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, indices.all, gl.STATIC_DRAW);
    this.#indices = indices;
    gl.uniform1i(this.#uniform("isHeat"), Number(query.colour === "error"));
    gl.uniform1i(this.#uniform("isLabelled"), Number(query.colour !== "plain"));
  }

  /** @param {Camera} camera */
  draw(camera) {
    const [gl, canvas] = [this.#gl, this.#canvas];
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = [width, height];
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    const { view, lens } = camera.matrices(width / height);
    gl.uniformMatrix4fv(this.#uniform("view"), false, view);
    gl.uniformMatrix4fv(this.#uniform("lens"), false, lens);
    gl.uniform1f(this.#uniform("pointSize"), 3 * devicePixelRatio);
    let offset = 0;
    for (const [kind, mode] of [gl.POINTS, gl.LINES, gl.TRIANGLES].entries()) {
      const count = this.#indices?.counts[kind] ?? 0;
      gl.uniform1i(this.#uniform("isSurface"), Number(mode === gl.TRIANGLES));
      if (count > 0) gl.drawElements(mode, count, gl.UNSIGNED_INT, offset);
      offset += 4 * count;
    }
  }
}

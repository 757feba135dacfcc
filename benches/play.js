// Plays a file through the npm package as bindings/c/examples/play.c does: twice round, at 60 pictures a second.
//
//     node bindings/web/build.js && node benches/play.js CLIP.i3d

import { readFileSync } from "node:fs";

import { Clip, useWasm } from "../bindings/web/dist/clip.js";

useWasm(readFileSync(new URL("../bindings/web/dist/i3d.wasm", import.meta.url)));
const clip = await Clip.open(readFileSync(process.argv[2]));
clip.looping = true;

const step = (clip.fps ?? 24) / 60;
const matrix = new Float64Array(16);
let positions = new Float32Array();
let normals = new Float32Array();
for (let tick = 0; tick * step < 2 * clip.period; tick++) {
  const time = clip.times[0] + tick * step;
  for (let place = 0; place < clip.places.length; place++) {
    const mesh = clip.placement(place, time, matrix) && clip.mesh(place, time);
    if (!mesh) continue;
    if (3 * mesh.vertices > positions.length) {
      positions = new Float32Array(3 * mesh.vertices);
      normals = new Float32Array(positions.length);
    }
    clip.fill(place, time, positions, normals);
  }
}

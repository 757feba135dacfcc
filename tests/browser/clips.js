// Generated clips, as a PC2 with its OBJ.

import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { OUT } from "./common.js";

/** Square grids, from the position of each one's points. */
function write(name, [pieces, side, frames], position) {
  const count = (length) => Array.from({ length }, (_, it) => it);
  const vertices = count(pieces * side * side).map((it) => [Math.floor(it / side / side), it % side, Math.floor(it / side) % side]);
  const values = new Float32Array(count(frames).flatMap((frame) => vertices.flatMap((vertex) => position(...vertex, frame))));
  const header = Buffer.alloc(32);
  header.write("POINTCACHE2");
  header.writeFloatLE(1, 20);
  header.writeFloatLE(1, 24);
  for (const [offset, word] of [[12, 1], [16, vertices.length], [28, frames]]) header.writeUInt32LE(word, offset);
  writeFileSync(join(OUT, `${name}.pc2`), Buffer.concat([header, Buffer.from(values.buffer)]));
  const face = ([, x, y], it) => (Math.max(x, y) + 1 < side ? `f ${it + 1} ${it + 2} ${it + side + 2} ${it + side + 1}\n` : "");
  writeFileSync(join(OUT, `${name}.obj`), "v 0 0 0\n".repeat(vertices.length) + vertices.map(face).join(""));
  return `${name}.pc2`;
}

/** Pieces that tumble, rest, or lie parked far out: bodies, holds and escapes. */
export const shards = () =>
  write("shards", [30, 5, 60], (piece, x, y, frame) => {
    const angle = 0.03 * (piece % 7) * Math.min(frame, 20 + piece);
    return piece === 3 && frame < 10 ? [1e20, 0, 0] : [9 * piece + x * Math.cos(angle), x * Math.sin(angle) + angle, y];
  });

/** A wavy sheet whose halves turn against each other and back. The paper preset gives it regions. */
export const flapping = () =>
  write("flapping", [1, 30, 70], (_, column, row, frame) => {
    const [x, y, angle] = [column / 30, 0.5 + row / 30, 0.03 * Math.abs(frame - 15) * (column < 15 ? 1 : -1)];
    const height = (time) => 0.1 * Math.sin(7 * x + 3 * y * y - 0.2 * time + Math.sin(5 * y + 0.07 * time));
    const [sine, cosine] = [Math.sin(angle), Math.cos(angle)];
    return [x, y * cosine + height(0) * sine, height(0) * cosine - y * sine + 0.1 * height(frame)];
  });

export const travelling = () => write("travelling", [1, 10, 50], (_, x, y, frame) => [x + frame, y, 0]);

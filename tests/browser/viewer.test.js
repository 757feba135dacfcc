// `i3d-gpu view`, used as an artist would, and judged by its pixels.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";

import { flapping, travelling } from "./clips.js";
import { BUILT, OUT, asset, command, compress, launch, visit } from "./common.js";

const browser = await launch();
const blank = await browser.newPage();
after(() => browser.close());

async function view(context, ...files) {
  const server = spawn(join(BUILT, "i3d-gpu"), ["view", ...files, "--json"], { cwd: OUT, stdio: ["ignore", "pipe", "inherit"] });
  const [line] = await once(createInterface(server.stdout), "line");
  const { page, problems } = await visit(browser, JSON.parse(line).url);
  context.after(() => page.close().then(() => server.kill()));
  await page.locator("#frame:not(:empty)").waitFor();
  return { page, problems, server };
}

/** Does something that changes the picture, and waits until that is drawn. */
async function change(page, action) {
  await Promise.all([page.waitForResponse(/frame/).then((response) => response.finished()), action()]);
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

async function scrubTo(page, index, number = index + 1) {
  await page.getByLabel("Frame").fill(String(index));
  await page.getByText(`Frame ${number}`, { exact: true }).waitFor();
}

/** Saves a screenshot, and describes the pixels of the canvas that are brighter than its background. */
async function look(page, name) {
  await page.screenshot({ path: join(OUT, `${name}.png`) });
  const png = await page.locator("canvas").screenshot({ mask: [page.locator("aside, #help")], maskColor: "black" });
  return blank.evaluate(async (base64) => {
    const image = await createImageBitmap(new Blob([Uint8Array.fromBase64(base64)]));
    const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
    context.drawImage(image, 0, 0);
    const pixels = new Uint32Array(context.getImageData(0, 0, image.width, image.height).data.buffer);
    const lit = Array.from(pixels, (it, at) => [it & 255, (it >> 8) & 255, (it >> 16) & 255, at % image.width]).filter(
      (it) => Math.max(it[0], it[1], it[2]) > 80,
    );
    const mean = (of) => lit.reduce((sum, pixel) => sum + of(pixel), 0) / lit.length;
    return {
      covered: lit.length / pixels.length,
      x: mean((it) => it[3]),
      coloured: mean(([r, g, b]) => Math.max(r, g, b) - Math.min(r, g, b) > 30),
      beyond: mean(([r, g, b]) => r > 150 && g < 10 && b > 60),
      hues: new Set(lit.map(([r, g, b]) => Math.round(4 * Math.atan2(g - b, r - (g + b) / 2)))).size,
      shades: new Set(lit.map((it) => it[1])).size,
      hash: pixels.reduce((hash, it) => Math.imul(hash ^ it, 16777619), 0),
    };
  }, png.toString("base64"));
}

const cloth = compress(asset("cloth.pc2"), "cloth.i3d", "--tolerance", "0.2%", "--segment-frames", "20");

test("it plays, scrubs, marks the cuts and orbits", async (context) => {
  const { page, problems } = await view(context, cloth);
  await page.waitForFunction(() => document.querySelector("#scrub").valueAsNumber > 5);
  await scrubTo(page, 40);
  const shaded = await look(page, "shaded");
  assert(shaded.covered > 0.02 && shaded.coloured < 0.01 && shaded.shades > 60, JSON.stringify(shaded));
  assert(await page.getByLabel("Error").isDisabled());

  const { cuts } = JSON.parse(command("info", cloth, "--json")).objects[0].compressed[0];
  assert(cuts.length > 1);
  assert.equal(await page.locator("#cuts i").count(), cuts.length);
  const mark = await page.locator("#cuts i").first().boundingBox();
  await change(page, () => page.mouse.click(mark.x + 5, mark.y + 10));
  assert.equal(await page.locator("#frame").textContent(), `Frame ${cuts[0]}`);
  await change(page, () => page.keyboard.press("ArrowLeft"));
  assert.equal(await page.locator("#frame").textContent(), `Frame ${cuts[0] - 1}`);
  assert.notEqual((await look(page, "earlier")).hash, shaded.hash);

  await scrubTo(page, 40);
  const drag = async () => {
    await page.mouse.move(500, 300);
    await page.mouse.down();
    await page.mouse.move(600, 300, { steps: 4 });
    await page.mouse.up();
  };
  await drag();
  assert.notEqual((await look(page, "orbited")).hash, shaded.hash);
  await page.mouse.dblclick(500, 300);
  const fitted = await look(page, "fitted");
  await page.keyboard.down("Shift");
  await drag();
  assert(Math.abs((await look(page, "panned")).x - fitted.x - 100) < 15);
  await page.keyboard.up("Shift");
  await page.mouse.wheel(0, 400);
  await page.waitForTimeout(200);
  assert((await look(page, "far")).covered < fitted.covered / 2);
  assert.deepEqual(problems, []);
});

test("it can follow what travels", async (context) => {
  const { page } = await view(context, compress(travelling(), "travelling.i3d", "--effort", "fast"));
  const travel = async () => {
    await scrubTo(page, 15);
    const start = await look(page, "start");
    await scrubTo(page, 40);
    return Math.abs((await look(page, "end")).x - start.x);
  };
  const left = await travel();
  await page.getByLabel("Follow").check();
  assert(left > 50 && (await travel()) < 3);
  await page.getByLabel("Follow").press("Space");
  assert(!(await page.getByLabel("Follow").isChecked()));
});

test("it colours by cluster, by region and by error", async (context) => {
  const paper = compress(flapping(), "paper.i3d", "--preset", "paper");
  const regions = await view(context, paper);
  await scrubTo(regions.page, 5);
  await change(regions.page, () => regions.page.getByText("Regions").click());
  const few = await look(regions.page, "regions");
  await change(regions.page, () => regions.page.getByText("Clusters").click());
  const many = await look(regions.page, "clusters");
  assert(few.coloured > 0.8 && few.hues > 2 && many.coloured > 0.8 && many.hash !== few.hash, JSON.stringify([few, many]));

  const { page, problems } = await view(context, cloth, asset("cloth.pc2"));
  const [worst] = JSON.parse(command("verify", cloth, asset("cloth.pc2"), "--json")).errors;
  await scrubTo(page, worst.worst_frame - 1);
  await change(page, () => page.getByText("Error", { exact: true }).click());
  const heat = await look(page, "error");
  assert(heat.coloured > 0.8 && heat.hues > 5 && heat.beyond === 0, JSON.stringify(heat));
  assert.match(await page.locator("#worst").textContent(), new RegExp(`${Number(worst.worst_error.toPrecision(3))}.* vertex ${worst.worst_vertex} `));
  await change(page, () => page.keyboard.press("s"));
  assert.notEqual((await look(page, "source")).hash, heat.hash);
  assert.deepEqual([...problems, ...regions.problems], []);
});

test("an error beyond the tolerance stands out", async (context) => {
  command("decompress", compress(asset("cloth.pc2"), "rough.i3d", "--tolerance", "2%"), "-o", "rough.pc2", "--force");
  const { page } = await view(context, cloth, "rough.pc2");
  await scrubTo(page, 40);
  await change(page, () => page.getByText("Error", { exact: true }).click());
  assert((await look(page, "beyond")).beyond > 0.3);
  assert.match(await page.locator("#worst").textContent(), /beyond the tolerance/);
});

test("a scene shows in every frame, and names stay text", async (context) => {
  const name = "<img src=x onerror=alert(1)> & größe.i3d";
  const { page, problems } = await view(context, compress(asset("scene.abc"), name), asset("scene.abc"));
  await scrubTo(page, 0, 1001);
  for (let step = 0; step < 13; step++) await change(page, () => page.keyboard.press("ArrowRight"));
  assert((await look(page, "scene")).covered > 0.002);
  assert.equal(await page.locator("h1").textContent(), name);
  assert.deepEqual(problems, []);
});

test("a failure is named, and the next frame still shows", async (context) => {
  const bytes = readFileSync(join(OUT, cloth));
  writeFileSync(join(OUT, "changing.i3d"), bytes);
  const { page, server } = await view(context, "changing.i3d");
  await scrubTo(page, 1);
  writeFileSync(join(OUT, "changing.i3d"), Buffer.alloc(bytes.length));
  await page.getByLabel("Frame").fill("50");
  await page.getByLabel("Frame").fill("30");
  await page.getByRole("alert").filter({ hasText: "checksum" }).waitFor();
  writeFileSync(join(OUT, "changing.i3d"), bytes);
  await scrubTo(page, 51);
  assert(await page.getByRole("alert").isHidden());
  server.kill();
  await once(server, "exit");
  await page.keyboard.press("ArrowRight");
  await page.getByRole("alert").filter({ hasText: "has stopped" }).waitFor();
});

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

async function serve(context, ...words) {
  const server = spawn(join(BUILT, "i3d-gpu"), ["view", ...words, "--json"], { cwd: OUT, stdio: ["ignore", "pipe", "inherit"] });
  context.after(() => server.kill("SIGKILL"));
  const [line] = await once(createInterface(server.stdout), "line");
  return { server, url: JSON.parse(line).url };
}

async function view(context, ...files) {
  const { server, url } = await serve(context, ...files);
  const { page, problems } = await visit(browser, url);
  context.after(() => page.close());
  await page.locator("#frame:not(:empty)").waitFor();
  return { page, problems, server };
}

/** Does something that changes the picture, and waits until that is drawn. */
async function change(page, action) {
  await Promise.all([page.waitForResponse(/frame/).then((response) => response.finished()), action()]);
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

async function scrubTo(page, index, number = index + 1) {
  await page.getByLabel("Frame", { exact: true }).fill(String(index));
  await page.getByText(`Frame ${number}`, { exact: true }).waitFor();
}

/** Saves a screenshot, and describes the pixels of the canvas that are brighter than its background. */
async function look(page, name) {
  await page.screenshot({ path: join(OUT, `${name}.png`) });
  const overlays = (visibility) =>
    page.locator("aside, #help, #marker").evaluateAll((all, value) => all.forEach((it) => (it.style.visibility = value)), visibility);
  await overlays("hidden");
  const png = await page.locator("canvas").screenshot();
  await overlays("");
  return blank.evaluate(async (base64) => {
    const image = await createImageBitmap(new Blob([Uint8Array.fromBase64(base64)]));
    const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
    context.drawImage(image, 0, 0);
    const pixels = new Uint32Array(context.getImageData(0, 0, image.width, image.height).data.buffer);
    const lit = Array.from(pixels, (it, at) => [it & 255, (it >> 8) & 255, (it >> 16) & 255, at % image.width, at / image.width]).filter(
      (it) => Math.max(it[0], it[1], it[2]) > 80,
    );
    const mean = (of, among = lit) => among.reduce((sum, pixel) => sum + of(pixel), 0) / among.length;
    const isBeyond = ([r, g, b]) => r > 150 && g < 10 && b > 60;
    return {
      covered: lit.length / pixels.length,
      x: mean((it) => it[3]),
      coloured: mean(([r, g, b]) => Math.max(r, g, b) - Math.min(r, g, b) > 30),
      beyond: mean(isBeyond),
      beyondAt: [3, 4].map((axis) => mean((it) => it[axis], lit.filter(isBeyond))),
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
  assert(await page.getByLabel("Error", { exact: true }).isDisabled());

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
  assert.match(await page.locator("#worst").textContent(), /beyond its tolerance/);
  assert.match(await page.locator("#notes").textContent(), /rough.pc2 is not the "cloth.pc2" .* another take/);
  await page.getByText("the file cannot stand in for it").waitFor();
  assert((await page.locator("#beyond").boundingBox()).width > 100);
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

test("a failure is named while the page is paused, and it recovers", async (context) => {
  const bytes = readFileSync(join(OUT, cloth));
  writeFileSync(join(OUT, "changing.i3d"), bytes);
  const { page, server } = await view(context, "changing.i3d");
  await scrubTo(page, 1);
  writeFileSync(join(OUT, "changing.i3d"), Buffer.alloc(bytes.length));
  await page.getByRole("alert").filter({ hasText: "changing.i3d" }).waitFor();
  await Promise.all([page.waitForEvent("load"), writeFileSync(join(OUT, "changing.i3d"), bytes)]);
  await page.locator("#frame:not(:empty)").waitFor();
  await scrubTo(page, 51);
  assert(await page.getByRole("alert").isHidden());
  server.kill();
  await once(server, "exit");
  await page.getByRole("alert").filter({ hasText: "has stopped" }).waitFor();
});

/** Waits until the timeline has a bar for every frame. */
const measured = (page) =>
  page.waitForFunction(() => {
    const bars = [...document.querySelectorAll("#within, #beyond")].map((path) => path.getAttribute("d")).join("");
    return bars.split("M").length - 1 === Number(document.querySelector("#scrub").max) + 1;
  });

async function centreOf(page, selector) {
  const { x, y, width, height } = await page.locator(selector).boundingBox();
  return [x + width / 2, y + height / 2];
}

/** The sample with one coordinate of a vertex changed in one frame. */
function edited(name, frame, vertex, edit) {
  const bytes = readFileSync(asset("cloth.pc2"));
  const place = 32 + 12 * (frame * bytes.readUInt32LE(16) + vertex);
  bytes.writeFloatLE(edit(bytes.readFloatLE(place)), place);
  writeFileSync(join(OUT, name), bytes);
  return name;
}

test("W leads to the worst frame, and marks its vertex", async (context) => {
  const { page, problems } = await view(context, cloth, edited("dented.pc2", 33, 200, (x) => x + 0.05));
  await measured(page);
  const [bar, graph] = [await centreOf(page, "#beyond"), await page.locator("#graph").boundingBox()];
  const last = Number(await page.locator("#scrub").getAttribute("max"));
  assert(Math.abs(((bar[0] - graph.x) / graph.width) * last - 33) < 0.2);
  await page.keyboard.press("w");
  await page.locator("#worst").filter({ hasText: /vertex 200 of cloth, beyond/ }).waitFor();
  await page.locator("#marker").waitFor();
  assert.equal(await page.locator("#frame").textContent(), "Frame 34");
  const [marker, middle] = [await centreOf(page, "#marker"), await centreOf(page, "canvas")];
  assert(Math.hypot(marker[0] - middle[0], marker[1] - middle[1]) < 2);

  // The ring stays on the one vertex that is beyond the tolerance, which a fold hid from where the camera was.
  await page.keyboard.down("Shift");
  await page.mouse.move(500, 300);
  await page.mouse.down();
  await page.mouse.move(650, 260, { steps: 3 });
  await page.mouse.up();
  await page.keyboard.up("Shift");
  const { beyondAt } = await look(page, "worst");
  const { x, y } = await page.locator("canvas").boundingBox();
  const moved = await centreOf(page, "#marker");
  assert(moved[0] > marker[0] + 100 && Math.hypot(moved[0] - x - beyondAt[0], moved[1] - y - beyondAt[1]) < 8, `${moved} ${beyondAt}`);
  assert.deepEqual(problems, []);
});

test("a source that is not a number is the worst error", async (context) => {
  const { page } = await view(context, cloth, edited("broken.pc2", 9, 77, () => NaN));
  await measured(page);
  await page.getByRole("button", { name: "Worst" }).click();
  await page.getByText("The source is not a number at vertex 77 of cloth").waitFor();
  assert.equal(await page.locator("#frame").textContent(), "Frame 10");
});

test("figures have their unit, lie on a panel, and tell a share from a distance", async (context) => {
  const mesh = (name, x) => `def Mesh "${name}" {
    int[] faceVertexCounts = [3]
    int[] faceVertexIndices = [0, 1, 2]
    point3f[] points = [(${x}, 0, 0), (100, 0, 0), (0, 100, ${name.length})]
  }`;
  writeFileSync(join(OUT, "pair.usda"), `#usda 1.0\n${mesh("face", 0)}\n${mesh("coat_", 0)}\n`);
  writeFileSync(join(OUT, "moved.usda"), `#usda 1.0\n${mesh("face", 0.5)}\n${mesh("coat_", 30)}\n`);
  const file = compress("pair.usda", "pair.i3d", "--tolerance", "face=0.01mm", "--tolerance", "coat_=1cm");
  const { page } = await view(context, file, "moved.usda");
  assert.match(await page.locator("#facts").textContent(), /tolerance 10 µm to 1 cm, by object/);
  assert.match(await page.locator("#worst").textContent(), /^Largest share of a tolerance: [45][.\d]* mm at vertex 0 of face/);
  assert.match(await page.locator("#largest").textContent(), /^Largest error: [23][.\d]* cm at vertex 0 of coat_/);
  assert.match(await page.locator("aside").evaluate((it) => getComputedStyle(it).backgroundColor), /^rgb\(/);
  await look(page, "units");
});

test("an open page follows a new file, and a new server on its port", async (context) => {
  const file = compress(asset("cloth.pc2"), "redone.i3d", "--tolerance", "0.01");
  const { page, server } = await view(context, file);
  await scrubTo(page, 3);
  compress(asset("cloth.pc2"), file, "--tolerance", "0.02");
  await page.reload();
  await page.getByText("· tolerance 0.02 units").waitFor();
  await scrubTo(page, 3);

  server.kill();
  await once(server, "exit");
  await serve(context, compress(flapping(), "other.i3d", "--tolerance", "0.003"), "--port", new URL(page.url()).port);
  await page.getByRole("heading", { name: "other.i3d" }).waitFor();
  await page.getByText("· tolerance 0.003 units").waitFor();
  await scrubTo(page, 5);
  const fresh = await view(context, "other.i3d");
  await scrubTo(fresh.page, 5);
  assert.equal((await look(page, "followed")).hash, (await look(fresh.page, "fresh")).hash);
});

test("the keys work after a choice of axis, and in capitals", async (context) => {
  const { page } = await view(context, cloth, asset("cloth.pc2"));
  await scrubTo(page, 20);
  const before = await look(page, "y-up");
  await page.getByText("Z up").click();
  assert.notEqual((await look(page, "z-up")).hash, before.hash);
  await change(page, () => page.keyboard.press("ArrowRight"));
  assert.equal(await page.locator("#frame").textContent(), "Frame 22");
  assert(await page.getByLabel("Z up").isChecked());
  await change(page, () => page.keyboard.press("Shift+S"));
  assert(await page.getByLabel("Source").isChecked());
});

test("zooming keeps what is under the pointer there", async (context) => {
  const { page } = await view(context, cloth, edited("dented.pc2", 33, 200, (x) => x + 0.05));
  await measured(page);
  await page.keyboard.press("w");
  await page.getByText("Frame 34", { exact: true }).waitFor();
  await page.mouse.move(500, 300);
  await page.mouse.down({ button: "right" });
  await page.mouse.move(700, 220, { steps: 3 });
  await page.mouse.up({ button: "right" });
  const [far, point] = [await look(page, "before-zoom"), await centreOf(page, "#marker")];
  await page.mouse.move(...point);
  await page.mouse.wheel(0, -400);
  await page.waitForTimeout(200);
  const [near, after] = [await look(page, "after-zoom"), await centreOf(page, "#marker")];
  assert(near.covered > 1.5 * far.covered && Math.hypot(after[0] - point[0], after[1] - point[1]) < 3, `${point} ${after}`);
});

test("a hung server and a lost context are named, and both can pass", async (context) => {
  const { page, server } = await view(context, cloth);
  await scrubTo(page, 20);
  const before = await look(page, "before-loss");
  server.kill("SIGSTOP");
  await page.getByRole("alert").filter({ hasText: "not answering" }).waitFor();
  server.kill("SIGCONT");
  await page.getByRole("alert").waitFor({ state: "hidden" });

  const loss = await page.evaluateHandle(() => document.querySelector("canvas").getContext("webgl2").getExtension("WEBGL_lose_context"));
  await loss.evaluate((it) => it.loseContext());
  await page.getByRole("alert").filter({ hasText: "lost its GPU" }).waitFor();
  await loss.evaluate((it) => it.restoreContext());
  await page.getByRole("alert").waitFor({ state: "hidden" });
  assert.equal((await look(page, "after-loss")).hash, before.hash);
});

// Headless Chromium, and the release binary. Screenshots and files go to target/browser/.

import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";

import { chromium } from "playwright-core";

export const ROOT = join(import.meta.dirname, "../..");
export const BUILT = join(ROOT, "target/release");
export const OUT = join(ROOT, "target/browser");
mkdirSync(OUT, { recursive: true });

export const run = (program, ...args) => execFileSync(program, args, { cwd: OUT, encoding: "utf8", maxBuffer: 1 << 28 });
export const command = (...args) => run(join(BUILT, "i3d-gpu"), ...args);

export function compress(source, name, ...options) {
  command("compress", source, "-o", name, "--force", "--adapter", "cpu", ...options);
  return name;
}

export const asset = (name) => join(ROOT, "assets", name);

export function launch() {
  const executablePath = process.env.CHROMIUM ?? run("sh", "-c", "command -v chromium").trim();
  return chromium.launch({ executablePath, args: ["--disable-quic", "--enable-unsafe-swiftshader"] });
}

/** A page that notes its errors, and refuses every request to another origin. */
export async function visit(browser, url) {
  const [page, problems] = [await browser.newPage({ viewport: { width: 1100, height: 640 } }), []];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => {
    // Chromium warns of the test's own readPixels.
    if (["error", "warning"].includes(message.type()) && !/GPU stall/.test(message.text())) problems.push(message.text());
  });
  await page.route(
    (other) => other.origin !== new URL(url).origin,
    (route) => route.abort().then(() => problems.push(`it asked for ${route.request().url()}`)),
  );
  await page.goto(url);
  return { page, problems };
}

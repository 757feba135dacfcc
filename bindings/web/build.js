// Fills dist/. Needs Rust with the wasm32-unknown-unknown target.

import { execSync } from "node:child_process";
import { copyFileSync } from "node:fs";

const options = { cwd: new URL(".", import.meta.url), env: { ...process.env, RUSTFLAGS: "-C target-feature=+simd128" } };
const target = "--target wasm32-unknown-unknown --target-dir ../../target/web";
execSync(`cargo rustc --locked -p i3d-gpu-c --crate-type cdylib --profile web ${target}`, options);
execSync("npx tsc", { ...options, stdio: "inherit" });
for (const [from, to] of [
  ["target/web/wasm32-unknown-unknown/web/i3d.wasm", "i3d.wasm"],
  ["LICENSE-MIT", "LICENSE-MIT"],
  ["LICENSE-APACHE", "LICENSE-APACHE"],
]) {
  copyFileSync(new URL(`../../${from}`, import.meta.url), new URL(`dist/${to}`, import.meta.url));
}

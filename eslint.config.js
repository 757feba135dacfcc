import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["target", "bindings/web/dist"]),
  js.configs.recommended,
  { files: ["**/*.ts"], extends: [typescript.configs.strict] },
  { files: ["viewer/*", "tests/browser/*"], languageOptions: { globals: globals.browser } },
  { files: ["benches/*.js", "bindings/web/*.js", "tests/browser/*"], languageOptions: { globals: globals.node } },
);

import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

export default defineConfig([
  globalIgnores(["**/3dmol/"]),
  {
    files: ["src/**/*.js"],
    extends: [js.configs.recommended],
    languageOptions: { globals: { ...globals.browser, $3Dmol: "readonly" } },
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
]);

import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target", "crates/report/web/vendor"] },
  js.configs.recommended,
  { files: ["crates/report/web/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["tests/node/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];

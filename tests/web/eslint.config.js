import js from "@eslint/js";
import globals from "globals";

// The functions given to `evaluate` run in the page.
export default [js.configs.recommended, { languageOptions: { globals: { ...globals.node, ...globals.browser } } }];

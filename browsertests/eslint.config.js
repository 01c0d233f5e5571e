// ESLint reads only beneath the folder that it runs in, so "npm run check" runs it in the repository's root.
import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "write", "setHTMLUnsafe"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-globals": ["error", "fetch", "XMLHttpRequest", "WebSocket", "EventSource"],
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Names from a trace must stay text." }))],
    },
  },
  { files: ["**/server.js"], rules: { "no-restricted-globals": "off" } },
];

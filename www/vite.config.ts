import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let the site live under any path prefix.
  base: "./",
  // One bundle serves both names, so the wasm is compiled once.
  resolve: {
    alias: [
      {
        find: /^stormdrop(\/internal)?$/,
        replacement: fileURLToPath(new URL("../pkg/dist/internal.js", import.meta.url)),
      },
    ],
  },
  // The worker must stay a file: one inlined as a data: URL has another origin.
  build: { assetsInlineLimit: 0, chunkSizeWarningLimit: 1000, license: { fileName: "licenses.md" } },
});

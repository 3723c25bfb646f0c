import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let the site live under any path prefix.
  base: "./",
  // The page uses the built package, as any other app would.
  resolve: { alias: { stormdrop: fileURLToPath(new URL("../pkg/dist/index.js", import.meta.url)) } },
  // The worker must stay a file: one inlined as a data: URL has another origin.
  build: { assetsInlineLimit: 0, chunkSizeWarningLimit: 1000, license: { fileName: "licenses.md" } },
});

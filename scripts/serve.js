// A static file server on loopback, for `npm start`, `npx stormdrop`, the tests and the benchmarks.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join, sep } from "node:path";

/** @type {Record<string, string>} */
const contentTypes = {
  ".css": "text/css",
  ".csv": "text/csv; charset=utf-8",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".json": "application/json",
  ".mjs": "text/javascript",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

/**
 * Serves each folder under its path prefix, which starts and ends with a slash. `/blank` is an empty
 * page to run scripts in. Port 0 picks a free port.
 * @param {Record<string, string>} folders
 * @param {{ port?: number, headers?: Record<string, string> }} [options]
 */
export async function serve(folders, { port = 0, headers = {} } = {}) {
  const server = createServer(async (request, response) => {
    const found = await find(folders, request.url ?? "/").catch(() => undefined);
    const type = contentTypes[found?.extension ?? ""] ?? "text/plain; charset=utf-8";
    response.writeHead(found ? 200 : 404, { "content-type": type, "cache-control": "no-cache", ...headers });
    response.end(found?.body ?? "Not found");
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    origin: `http://127.0.0.1:${address.port}`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** With these a page is cross-origin isolated, so wasm kernels can have threads. */
export const isolation = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

// The browser keeps the history by origin, so the same port each time finds the earlier runs.
const usualPort = 5483;

/**
 * Serves the page and prints its address.
 * @param {string} folder
 * @param {string | undefined} port As the user typed it.
 */
export async function servePage(folder, port) {
  if (port !== undefined && !(/^\d+$/.test(port) && Number(port) < 2 ** 16))
    throw new Error(`--port takes a number from 0 to 65535, and not \`${port}\``);
  const folders = { "/": folder };
  const at = (/** @type {number} */ port) => serve(folders, { port, headers: isolation });
  const { origin } = await (port ? at(Number(port)) : at(usualPort).catch(() => at(0)));
  console.log(`Stormdrop is at ${origin}/`);
}

/**
 * @param {Record<string, string>} folders
 * @param {string} url
 */
async function find(folders, url) {
  const path = decodeURIComponent(new URL(url, "http://127.0.0.1").pathname);
  if (path === "/blank") return { extension: ".html", body: "<!doctype html><title>Stormdrop</title>" };
  const [mount] = Object.entries(folders)
    .filter(([prefix]) => path.startsWith(prefix))
    .sort(([a], [b]) => b.length - a.length);
  if (!mount) return undefined;
  const [prefix, folder] = mount;
  const file = join(folder, path.slice(prefix.length), path.endsWith("/") ? "index.html" : "");
  if (!file.startsWith(join(folder, sep))) return undefined;
  return { extension: extname(file), body: await readFile(file) };
}

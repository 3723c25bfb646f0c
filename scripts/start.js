// `npm start` builds the page and serves it on loopback. After `--` it takes `--port N` and `--quick`.

import { join } from "node:path";
import { parseArgs } from "node:util";
import { buildAll } from "./builds.js";
import { main, root } from "./run.js";
import { serve } from "./serve.js";

// The browser keeps the log by origin, so the same port each time finds the earlier runs.
const usualPort = 5483;

await main(async () => {
  const { values } = parseArgs({ options: { port: { type: "string" }, quick: { type: "boolean" } } });
  await buildAll(values);
  const folders = { "/": join(root, "www/dist") };
  const { origin } = values.port
    ? await serve(folders, { port: Number(values.port) })
    : await serve(folders, { port: usualPort }).catch(() => serve(folders));
  console.log(`\nStormdrop is at ${origin}/`);
});

#!/usr/bin/env node
// `npx stormdrop` serves the built page on loopback. It needs nothing but Node.

import { join } from "node:path";
import { parseArgs } from "node:util";
import { main, root } from "./run.js";
import { servePage } from "./serve.js";

const usage = `Usage: npx stormdrop [--port N]

Serves Stormdrop's page on this machine alone. The command line (stormdrop tune, stormdrop agent)
is another program, which \`cargo install\` builds from Stormdrop's crate.`;

await main(async () => {
  const { values, positionals } = parseArgs({
    options: { port: { type: "string" }, help: { type: "boolean", short: "h" } },
    allowPositionals: true,
    strict: false,
  });
  const { port, help, ...others } = values;
  if (help) return console.log(usage);
  const [stray] = [...positionals, ...Object.keys(others).map((name) => `--${name}`)];
  if (stray) {
    console.error(`error: unexpected argument \`${stray}\`\n\n${usage}`);
    process.exitCode = 2;
    return;
  }
  await servePage(join(root, "www/dist"), port?.toString());
});

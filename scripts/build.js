// `npm run build` leaves the JS API in pkg/dist and the page in www/dist. After `--` it takes `--quick`, for a build
// that suits a loop of edits.

import { parseArgs } from "node:util";
import { buildAll } from "./builds.js";
import { main } from "./run.js";

await main(async () => {
  const { quick } = parseArgs({ options: { quick: { type: "boolean" } } }).values;
  await buildAll(quick ? "wasm-quick" : "wasm");
});

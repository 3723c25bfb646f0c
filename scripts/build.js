// `npm run build` leaves the JS API in pkg/dist and the page in www/dist.
// `npm run build -- --quick` rebuilds the wasm much sooner, but it is larger and slower.

import { parseArgs } from "node:util";
import { buildAll } from "./builds.js";
import { main } from "./run.js";

await main(() => buildAll(parseArgs({ options: { quick: { type: "boolean" } } }).values));

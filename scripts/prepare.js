// Builds the package when npm installs it from a git URL or a folder. npm also runs this after installing
// a checkout's own tools, and then nobody has asked for a build.

import { realpathSync } from "node:fs";
import { join, sep } from "node:path";
import { buildAll } from "./builds.js";
import { main, root } from "./run.js";

const startedIn = join(realpathSync(process.env.INIT_CWD ?? root), sep);
if (!startedIn.startsWith(root)) await main(buildAll);

// Installs a Chromium for the tests where the machine has none. Neither way needs root.

import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "@playwright/test";
import { findChromium, unpackedChromium } from "./chromium.js";
import { runPackage } from "./packages.js";
import { findProgram, run } from "./run.js";

export function installBrowser() {
  if (findChromium() || existsSync(chromium.executablePath())) return;
  try {
    runPackage("@playwright/test", ["install", "--no-shell", "chromium"]);
  } catch (cause) {
    if (!findProgram("apt-get")) {
      throw new Error("cannot download Chromium: install it, or name one in STORMDROP_CHROMIUM", { cause });
    }
    console.log(`Playwright could not download Chromium, so apt's is unpacked in ${unpackedChromium}`);
    unpackFromApt();
  }
}

/** Unpacks the package and the libraries that the system lacks, leaving the system as it is. */
function unpackFromApt() {
  const work = `${unpackedChromium}.partial`;
  const archives = join(work, "archives");
  rmSync(work, { recursive: true, force: true });
  for (const folder of [join(work, "lists"), archives])
    mkdirSync(join(folder, "partial"), { recursive: true });
  const settings = [`Dir::State::Lists=${work}/lists`, `Dir::Cache=${work}`, "Debug::NoLocking=1"];
  const apt = ["-qq", ...settings.flatMap((setting) => ["-o", setting])];
  run("apt-get", [...apt, "update"]);
  run("apt-get", [...apt, "install", "--download-only", "--no-install-recommends", "chromium"]);
  for (const archive of readdirSync(archives).filter((name) => name.endsWith(".deb"))) {
    run("dpkg", ["--extract", join(archives, archive), join(work, "files")]);
  }
  renameSync(join(work, "files"), unpackedChromium);
  rmSync(work, { recursive: true });
}

// Builds the wheel, installs it in a new environment outside the checkout, and tests it there.
// With STORMDROP_INSTALL=git, pip builds it from the checkout's last commit instead.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { root, run } from "./run.js";

const python = process.env.PYTHON ?? "python3";

/** @param {import("./rust-tests.js").Skip} skip */
export function testPython(skip) {
  if (spawnSync(python, ["-c", "import maturin, nbclient, onnxruntime, pytest, torch"]).status !== 0)
    return skip("tests of the Python package", `${python} lacks tests/*/requirements.txt`);
  const folder = mkdtempSync(join(tmpdir(), "stormdrop "));
  try {
    const own = join(folder, "venv", process.platform === "win32" ? "Scripts" : "bin", "python");
    run(python, ["-m", "venv", "--without-pip", join(folder, "venv")]);
    run(python, ["-m", "pip", "--python", own, "install", "--quiet", "--no-deps", wheel(folder)]);
    // PyTorch is too large to install again.
    writeFileSync(join(packagesOf(own), "others.pth"), packagesOf(python));
    run(own, [
      "-B",
      "-m",
      "pytest",
      "--quiet",
      "--tb=short",
      "--show-capture=no",
      "-p",
      "no:cacheprovider",
      "tests/python",
    ]);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** @param {string} folder */
function wheel(folder) {
  if (process.env.STORMDROP_INSTALL === "git") return `git+${pathToFileURL(root)}`;
  run(python, ["-m", "maturin", "build", "--quiet", "--profile=dev", "--auditwheel=skip", "--out", folder]);
  return join(folder, String(readdirSync(folder).find((name) => name.endsWith(".whl"))));
}

/** @param {string} interpreter */
function packagesOf(interpreter) {
  const script = "import sysconfig; print(sysconfig.get_path('purelib'))";
  return execFileSync(interpreter, ["-c", script], { encoding: "utf8" }).trim();
}

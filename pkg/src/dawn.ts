// Gives a worker under Node the WebGPU of a browser, from the package `webgpu`, which is Chrome's Dawn.

interface Dawn {
  create(options: string[]): GPU;
  globals: { GPUSupportedFeatures: { prototype: Iterable<string> } };
}

/** Does nothing in a browser, or where the package is not installed. */
export function installDawn(): void {
  const require = globalThis.process?.getBuiltinModule?.("node:module").createRequire(import.meta.url);
  if (!require || !isInstalled(require)) return;
  const { create, globals }: Dawn = require("webgpu");
  // wgpu looks for WebGPU only in a window or a worker.
  Object.assign(globalThis, globals, { WorkerGlobalScope: Object });
  const navigator = { gpu: create([]), userAgent: `Dawn under Node ${process.versions.node}` };
  Object.defineProperty(globalThis, "navigator", { value: navigator, configurable: true });
  // Dawn's sets lack this, and wgpu calls it.
  Object.assign(globals.GPUSupportedFeatures.prototype, {
    values(this: Iterable<string>) {
      return new Set(this).values();
    },
  });
}

function isInstalled(require: NodeJS.Require): boolean {
  try {
    return Boolean(require.resolve("webgpu"));
  } catch {
    return false;
  }
}

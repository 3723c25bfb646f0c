// Lints the Rust, native and wasm.

import { main, run } from "./run.js";
import { environmentFor, wasmTarget } from "./toolchain.js";

await main(async () => {
  const strictly = ["--", "-D", "warnings"];
  run("cargo", ["clippy", "--locked", "--workspace", "--all-targets", ...strictly]);
  // The binary and the files in tests/ are native only. The test profile adds the library's own tests.
  const wasm = ["clippy", "--locked", "--lib", "--profile", "test", "--target", wasmTarget];
  run("cargo", [...wasm, ...strictly], environmentFor(wasmTarget));
});

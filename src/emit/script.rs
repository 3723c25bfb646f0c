//! `kernel.js`: a runtime, a manifest and the kernels, in one module. Texts go in as string literals, so that no name in
//! them can become code.

use serde_json::Value;

use super::WEIGHTS_FILE;
use crate::program::KERNEL_MARK;
use crate::statistics::sort_by_float;

const TENSORS: &str = include_str!("runtime/tensors.js");
const WEBGPU: &str = include_str!("runtime/webgpu.js");
const WASM: [&str; 5] = [
    TENSORS,
    include_str!("runtime/threads.js"),
    include_str!("runtime/engine.js"),
    include_str!("runtime/pool.js"),
    include_str!("runtime/wasm.js"),
];

pub fn for_webgpu(manifest: &str, source: &str, fallback: Option<&str>) -> String {
    let (mut shared, mut kernels) = (Vec::new(), Vec::new());
    for (program, source) in [source, fallback.unwrap_or_default()].into_iter().enumerate() {
        let mut parts = source.split(KERNEL_MARK);
        shared.push(parts.next());
        kernels.extend(parts.map(|kernel| (program, kernel)));
    }
    // Kernels that are alike are about as long, and gzip sees that they are alike only if they are near.
    sort_by_float(&mut kernels, |(_, kernel)| kernel.len() as f64);
    let entry = |&(program, kernel): &(usize, &str)| {
        let unindented = String::from_iter(kernel.lines().flat_map(|line| [line.trim_start(), "\n"]));
        format!("  [{program}, {}],\n", Value::from(unindented))
    };
    let (kernels, shared) = (String::from_iter(kernels.iter().map(entry)), Value::from(shared));
    let start = start(&[TENSORS, WEBGPU], manifest);
    format!(
        "{start}
/** @type {{[program: number, text: string][]}} Those of the tuned program, which is 0, and of its fallback. */
const kernels = [
{kernels}];
const [source = \"\", fallbackSource] = {shared}.map((shared, program) =>
  [shared, ...kernels.filter(([own]) => own === program).map(([, text]) => text)].join(KERNEL_MARK),
);

/** The features and limits that the tuned kernel needs. Not every adapter has them. */
export const deviceDescriptor = deviceDescriptorFor(manifest);

/**
 * A device for the tuned kernel if the adapter has what that needs, and otherwise for its fallback.
 * @param {{GPUAdapter}} adapter
 */
export const requestDevice = (adapter) => requestDeviceFor(manifest, adapter);
{}",
        create(("GPUDevice", "device"), "createKernel(manifest, { source, fallbackSource }")
    )
}

/// The manifest holds the module.
pub fn for_wasm(manifest: &str) -> String {
    start(&WASM, manifest) + &create(("WasmOptions", "options"), "createWasmKernel(manifest")
}

/// The runtime's modules become one, so each loses its imports, which come first, and exports nothing.
fn start(modules: &[&str], manifest: &str) -> String {
    let bodies = modules.iter().map(|module| module.rsplit(".js\";\n").next().unwrap_or(module));
    let runtime = String::from_iter(bodies.flat_map(|body| ["\n", body])).replace("\nexport ", "\n");
    // JSON has no line breaks, and many double quotes.
    let manifest = manifest.replace('\\', r"\\").replace('\'', r"\'");
    format!(
        "// A kernel tuned by Stormdrop. Its interface is at the end of this file.
{runtime}
/** @type {{Manifest}} */
export const manifest = JSON.parse('{manifest}');
"
    )
}

fn create((ty, parameter): (&str, &str), call: &str) -> String {
    format!(
        "
/**
 * Compiles the kernel and takes its weights. A network's are the bytes of {WEIGHTS_FILE}, which
 * is fetched from beside this file unless they are given.
 * @param {{{ty}}} {parameter}
 * @param {{Weights}} [weights]
 */
export async function create({parameter}, weights) {{
  if (manifest.carriesWeights) weights ??= await fetchWeights(new URL(\"{WEIGHTS_FILE}\", import.meta.url));
  return {call}, {parameter}, weights);
}}
"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::emit::FORMAT;

    #[test]
    fn no_name_ends_the_manifests_string() {
        let script = for_webgpu(&Value::from("a'\\\n").to_string(), "", None);
        assert!(script.contains(r#"JSON.parse('"a\'\\\\\\n"');"#), "{script}");
    }

    #[test]
    fn the_runtime_reads_this_format() {
        assert!(TENSORS.contains(&format!("const FORMAT = {FORMAT};")));
        assert!(WEBGPU.contains(&format!("const KERNEL_MARK = {:?};", KERNEL_MARK)));
    }
}

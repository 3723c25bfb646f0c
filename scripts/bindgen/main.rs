//! `bindgen MODULE.wasm DIR` writes the module, its JavaScript glue and its types into DIR.

mod sort;

use std::error::Error;
use std::fs;
use std::path::Path;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, directory] = &arguments[..] else {
        return Err("usage: bindgen MODULE.wasm DIR".into());
    };
    // The JS API compiles the module once and hands it to each worker, so the glue needs no path to it.
    Bindgen::new()
        .input_path(module)
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .generate(directory)?;
    let written = Path::new(directory).join("stormdrop_bg.wasm");
    Ok(fs::write(&written, sort::sorted(&fs::read(&written)?)?)?)
}

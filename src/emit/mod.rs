//! Loop IR to a program, and a program to an export.

mod export;
mod walker;
mod wgsl;

pub use export::{ImportError, MANIFEST_FILE, SCRIPT_FILE, SHADER_FILE, export, import};
pub use wgsl::wgsl;

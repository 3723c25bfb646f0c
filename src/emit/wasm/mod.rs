//! The WebAssembly back end, with 128-bit SIMD. As in C, each kernel is a function that does a stretch of tasks:
//! `entry(bindings, scratch, first, last)`, where `bindings` is the address of a list of its buffers' addresses.
//! A program's source is the module's text, which is only for reading.

mod function;
mod functions;
mod kernel;
mod memory;
mod operations;
mod uses;
mod value;

use wasm_encoder::{
    CodeSection, EntityType, ExportKind, ExportSection, FunctionSection, ImportSection, MemoryType,
    TypeSection, ValType,
};

use super::Unit;
use super::buffers::{Buffers, stem};
use crate::lower::{Kernel, Lowered};
use crate::program::{Launch, Program};
use function::Function;
use functions::IMPORTS;

/// 2 GiB, so that every address is a positive i32. `engine.js` has the same number.
const MAX_PAGES: u64 = 1 << 15;
/// The types of the imports follow, by their number of operands.
const KERNEL_TYPE: u32 = 0;

#[derive(Default)]
pub struct Module {
    has_relaxed_simd: bool,
    text: String,
    functions: FunctionSection,
    exports: ExportSection,
    code: CodeSection,
}

impl Module {
    pub fn new(has_relaxed_simd: bool) -> Module {
        Module { has_relaxed_simd, ..Module::default() }
    }

    fn add(&mut self, entry: &str, function: Function) {
        let (text, encoded) = function.finish(entry);
        self.text += &text;
        self.exports.export(entry, ExportKind::Func, IMPORTS.len() as u32 + self.functions.len());
        self.functions.function(KERNEL_TYPE);
        self.code.function(&encoded);
    }
}

/// A program whose one kernel has nothing but the loop that shows whether it is optimised.
pub fn idle() -> Program {
    let (mut module, function) = (Module::new(false), Function::new(false));
    let launch = Launch { entry: "idle".into(), ..Launch::default() };
    kernel::write_idle_loop(&function);
    module.add(&launch.entry, function);
    Program { launches: vec![launch], ..module.finish() }
}

impl<'a> Unit<'a> for Module {
    fn kernel(&mut self, Lowered { arrays, .. }: &Lowered, kernel: &Kernel, buffers: &mut Buffers) -> Launch {
        let (number, function) = (self.functions.len(), Function::new(self.has_relaxed_simd));
        let (launch, storage) =
            buffers.tasks(kernel, format!("{}_kernel{number}", stem(&arrays[kernel.output.0])));
        kernel::write(&function, kernel, arrays, &storage);
        self.add(&launch.entry, function);
        launch
    }

    fn finish(self) -> Program {
        let (mut types, mut imports) = (TypeSection::new(), ImportSection::new());
        types.ty().function([ValType::I32; 4], []);
        types.ty().function([ValType::F32], [ValType::F32]);
        types.ty().function([ValType::F32; 2], [ValType::F32]);
        let memory = MemoryType {
            minimum: 0,
            maximum: Some(MAX_PAGES),
            memory64: false,
            shared: false,
            page_size_log2: None,
        };
        imports.import("env", "memory", memory);
        let mut source = format!(
            "(module\n  (type (func (param i32 i32 i32 i32)))\n  (import \"env\" \"memory\" (memory 0 {MAX_PAGES}))\n"
        );
        for (name, operands) in IMPORTS {
            imports.import("env", name, EntityType::Function(operands as u32));
            let parameters = " f32".repeat(operands);
            source += &format!("  (import \"env\" \"{name}\" (func (param{parameters}) (result f32)))\n");
        }
        let mut module = wasm_encoder::Module::new();
        module
            .section(&types)
            .section(&imports)
            .section(&self.functions)
            .section(&self.exports)
            .section(&self.code);
        Program {
            needs_relaxed_simd: self.text.contains(".relaxed_"),
            source: source + &self.text + ")\n",
            binary: module.finish(),
            ..Program::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runtime_has_the_same_numbers() {
        let binary = Module::new(false).finish().binary;
        let flags = binary.windows(7).position(|bytes| bytes == b"memory\x02").unwrap() + 7;
        for line in [
            format!("const MARGIN = 2 ** {};", memory::MARGIN.ilog2()),
            format!("const MAX_PAGES = 2 ** {};", MAX_PAGES.ilog2()),
            format!("const MEMORY_FLAGS = {flags};"),
        ] {
            assert!(include_str!("../runtime/engine.js").contains(&line), "{line}");
        }
    }
}

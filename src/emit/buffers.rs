//! The buffers of a program, and the names that arrays go by in its source.

use std::sync::Arc;

use crate::lower::{Kernel, KernelArray, Lowered, Memory};
use crate::program::{Buffer, Launch};
use crate::workload::{DType, Role, TensorId};

/// Each array of scratch memory starts on a cache line of its own.
const SCRATCH_ALIGNMENT: u32 = 256;

/// Where a task finds an array.
pub enum Storage {
    /// In the buffer at this position among its launch's.
    Binding(usize),
    /// So many bytes into its scratch memory.
    Scratch(u32),
}

/// The caller's tensors, then each temporary as a kernel first binds it.
pub struct Buffers<'a> {
    arrays: &'a [KernelArray],
    ids: Vec<TensorId>,
}

impl Buffers<'_> {
    pub fn new(lowered: &Lowered) -> Buffers<'_> {
        Buffers { arrays: &lowered.arrays, ids: lowered.interface.clone() }
    }

    pub fn position(&mut self, id: TensorId) -> usize {
        self.ids.iter().position(|&known| known == id).unwrap_or_else(|| {
            self.ids.push(id);
            self.ids.len() - 1
        })
    }

    /// The launch of a kernel whose workgroups are a CPU's tasks, and where each of its arrays is.
    pub fn tasks(&mut self, kernel: &Kernel, entry: String) -> (Launch, Vec<Storage>) {
        let mut launch = Launch {
            entry,
            workgroups: [kernel.workgroups as u32, 1, 1],
            invocations: 1,
            ..Launch::default()
        };
        let place = |id: TensorId| {
            let (array, start) = (&self.arrays[id.0], launch.workgroup_bytes);
            if array.memory == Memory::Workgroup {
                launch.workgroup_bytes += (array.bytes() as u32).next_multiple_of(SCRATCH_ALIGNMENT);
                return Storage::Scratch(start);
            }
            launch.bindings.push(self.position(id));
            Storage::Binding(launch.bindings.len() - 1)
        };
        let storage = kernel.bindings.iter().map(|binding| binding.array).map(place).collect();
        (launch, storage)
    }

    pub fn layouts(&self) -> Vec<Option<Arc<str>>> {
        self.ids.iter().map(|id| self.arrays[id.0].layout.clone()).collect()
    }

    pub fn describe(&self) -> Vec<Buffer> {
        let describe = |array: &KernelArray| Buffer {
            name: array.name.to_string(),
            role: if let Memory::Buffer(role) = array.memory { role } else { Role::Temporary },
            dtype: array.dtype,
            shape: array.shape(),
            bytes: array.bytes(),
            contents: None,
        };
        self.ids.iter().map(|id| describe(&self.arrays[id.0])).collect()
    }
}

/// The start of a name in the source. Every name made from it gets a suffix with an underscore and
/// a number of its own, so no tensor's name can clash with a language's words or with another's.
pub fn stem(array: &KernelArray) -> String {
    if array.memory == Memory::Buffer(Role::Lengths) {
        return "lengths".to_string();
    }
    let stem: String =
        identifier(&array.name).chars().skip_while(|letter| !letter.is_ascii_alphabetic()).take(24).collect();
    if stem.is_empty() { "tensor".to_string() } else { stem }
}

/// What C, CUDA and wasm call an array.
pub fn pointer_name(arrays: &[KernelArray], id: TensorId) -> String {
    let kind = if arrays[id.0].memory == Memory::Workgroup { "staged" } else { "buffer" };
    format!("{}_{kind}{}", stem(&arrays[id.0]), id.0)
}

/// What C and CUDA call an element.
pub fn element_type(dtype: DType) -> &'static str {
    match dtype {
        DType::F32 => "float",
        DType::F16 => "unsigned short",
        DType::I32 => "int",
        DType::U32 => "unsigned",
        DType::I16 => "short",
        DType::I8 => "signed char",
        DType::U8 | DType::I4 | DType::U4 | DType::Bool => "unsigned char",
    }
}

pub fn identifier(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

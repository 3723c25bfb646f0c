//! Runs a CPU's export as a user's program would: through the functions of its header.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;

use super::compiler::{Compiler, function};
use super::{Buffer, Edge, host};
use crate::emit::{DEFAULT_PREFIX, Manifest};
use crate::hardware::Cpu;
use crate::program::Program;
use crate::workload::{Array, Role};

/// Each run is its lengths, its inputs and weights in declaration order, and how many elements each output has. There are no
/// weights among them if those are in a file.
pub fn run_export<'a>(
    manifest: &Manifest,
    cpu: &Cpu,
    program: &Program,
    runs: impl Iterator<Item = (&'a [i64], &'a [Array], &'a [usize])>,
    weights_file: Option<&Path>,
) -> Result<Vec<Vec<Array>>, String> {
    host::check_can_run(cpu)?;
    let library = Compiler::find()?.build(&program.source, &manifest.cflags, &[])?;
    let name = |verb| format!("{}_{verb}", manifest.prefix.as_deref().unwrap_or(DEFAULT_PREFIX));
    let is_callers =
        |role| matches!(role, Role::Input | Role::Output) || role == Role::Weight && weights_file.is_none();
    let run = |(lengths, given, output_elements): (&[i64], &[Array], &[usize])| {
        let (mut given, mut output_elements, mut tensors) =
            (given.iter(), output_elements.iter(), Vec::new());
        for tensor in program.buffers.iter().filter(|tensor| is_callers(tensor.role)) {
            let buffer = match (tensor.role == Role::Output).then(|| output_elements.next()).flatten() {
                Some(&elements) => {
                    (Buffer::zeroed(tensor.dtype.bytes_of(elements as i64) as usize, Edge::Start)?, elements)
                }
                None => {
                    (Buffer::holding(&given.next().expect("it has every input").to_bytes(), Edge::Start)?, 0)
                }
            };
            tensors.push((tensor, buffer));
        }
        let [weights, inputs, outputs] = [Role::Weight, Role::Input, Role::Output].map(|role| {
            let of_role = tensors.iter_mut().filter(|(tensor, _)| tensor.role == role);
            of_role.map(|(_, (buffer, _))| buffer.address()).collect::<Vec<_>>()
        });

        type List = *const *mut c_void;
        // SAFETY: the types are those of kernel.h, and the buffers have the sizes in the manifest.
        unsafe {
            let create: unsafe extern "C" fn(List) -> *mut c_void = function(&library, &name("create"))?;
            let run: unsafe extern "C" fn(*mut c_void, List, List) = function(&library, &name("run"))?;
            let destroy: unsafe extern "C" fn(*mut c_void) = function(&library, &name("destroy"))?;
            let resize: Option<unsafe extern "C" fn(*mut c_void, *const i64) -> c_int> =
                (!lengths.is_empty()).then(|| function(&library, &name("resize"))).transpose()?;
            let state = match weights_file {
                Some(path) => {
                    let load: unsafe extern "C" fn(*const c_char) -> *mut c_void =
                        function(&library, &name("load"))?;
                    load(CString::new(path.as_os_str().as_encoded_bytes()).unwrap_or_default().as_ptr())
                }
                None => create(weights.as_ptr()),
            };
            if state.is_null() {
                return Err("it ran out of memory or threads".into());
            }
            let fits = resize.is_none_or(|resize| resize(state, lengths.as_ptr()) == 0);
            run(state, inputs.as_ptr(), outputs.as_ptr());
            destroy(state);
            if !fits {
                return Err(format!("it refuses the lengths {lengths:?}"));
            }
        }
        let outputs = tensors.iter_mut().filter(|(tensor, _)| tensor.role == Role::Output);
        Ok(outputs
            .map(|(tensor, (buffer, elements))| Array::from_start(tensor.dtype, buffer.bytes(), *elements))
            .collect())
    };
    runs.map(run).collect()
}

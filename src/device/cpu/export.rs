//! Runs a CPU's export as a user's program would: through its three functions.

use std::ffi::{CString, c_char, c_void};
use std::path::Path;

use super::compiler::{Compiler, function};
use super::{Buffer, Edge, host};
use crate::emit::{DEFAULT_PREFIX, Manifest};
use crate::hardware::Cpu;
use crate::program::Program;
use crate::workload::{Array, Role};

/// `given` has the inputs and weights in declaration order, but no weights if they are in a file. The outputs
/// come in that order too.
pub fn run_export(
    manifest: &Manifest,
    cpu: &Cpu,
    program: &Program,
    given: &[Array],
    weights_file: Option<&Path>,
) -> Result<Vec<Array>, String> {
    host::check_can_run(cpu)?;
    let library = Compiler::find()?.build(&program.source, &manifest.cflags, &[])?;
    let (mut given, mut tensors) = (given.iter(), Vec::new());
    let is_callers = |role| role != Role::Temporary && (role != Role::Weight || weights_file.is_none());
    for tensor in program.buffers.iter().filter(|tensor| is_callers(tensor.role)) {
        let buffer = match (tensor.role != Role::Output).then(|| given.next()).flatten() {
            Some(array) => Buffer::holding(&array.to_bytes(), Edge::Start)?,
            None => Buffer::zeroed(tensor.exact_bytes() as usize, Edge::Start)?,
        };
        tensors.push((tensor, buffer));
    }
    let [weights, inputs, outputs] = [Role::Weight, Role::Input, Role::Output].map(|role| {
        let of_role = tensors.iter_mut().filter(|(tensor, _)| tensor.role == role);
        of_role.map(|(_, buffer)| buffer.address()).collect::<Vec<_>>()
    });

    type List = *const *mut c_void;
    let name = |verb| format!("{}_{verb}", manifest.prefix.as_deref().unwrap_or(DEFAULT_PREFIX));
    // SAFETY: the types are those of kernel.h, and the buffers have the sizes in the manifest.
    unsafe {
        let create: unsafe extern "C" fn(List) -> *mut c_void = function(&library, &name("create"))?;
        let run: unsafe extern "C" fn(*mut c_void, List, List) = function(&library, &name("run"))?;
        let destroy: unsafe extern "C" fn(*mut c_void) = function(&library, &name("destroy"))?;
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
        run(state, inputs.as_ptr(), outputs.as_ptr());
        destroy(state);
    }
    let outputs = tensors.iter_mut().filter(|(tensor, _)| tensor.role == Role::Output);
    Ok(outputs.map(|(tensor, buffer)| Array::from_bytes(tensor.dtype, buffer.bytes())).collect())
}

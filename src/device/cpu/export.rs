//! Runs a CPU's export as a user's program would: through the functions of its header.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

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
    type List = *const *mut c_void;
    type State = *mut c_void;
    // SAFETY: the types are those of kernel.h.
    let (create, run, destroy, load, resize, reset) = unsafe {
        (
            function::<unsafe extern "C" fn(List) -> State>(&library, &name("create"))?,
            function::<unsafe extern "C" fn(State, List, List)>(&library, &name("run"))?,
            function::<unsafe extern "C" fn(State)>(&library, &name("destroy"))?,
            function::<unsafe extern "C" fn(*const c_char) -> State>(&library, &name("load")),
            function::<unsafe extern "C" fn(State, *const i64) -> c_int>(&library, &name("resize")),
            function::<unsafe extern "C" fn(State)>(&library, &name("reset")).ok(),
        )
    };
    let mut state: State = null_mut();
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
        // An export counts the past itself.
        let (past, lengths) = lengths.split_at(reset.is_some().into());

        // SAFETY: the buffers have the sizes in the manifest.
        unsafe {
            if state.is_null() || weights_file.is_none() && past.iter().all(|&rows| rows == 0) {
                destroy(state);
                state = match weights_file {
                    Some(path) => load.clone()?(
                        CString::new(path.as_os_str().as_encoded_bytes()).unwrap_or_default().as_ptr(),
                    ),
                    None => create(weights.as_ptr()),
                };
            }
            if state.is_null() {
                return Err("it ran out of memory or threads".into());
            }
            reset.filter(|_| past == [0]).inspect(|reset| reset(state));
            if !lengths.is_empty() && resize.clone()?(state, lengths.as_ptr()) != 0 {
                return Err(format!("it refuses the lengths {lengths:?}"));
            }
            run(state, inputs.as_ptr(), outputs.as_ptr());
        }
        let outputs = tensors.iter_mut().filter(|(tensor, _)| tensor.role == Role::Output);
        Ok(outputs
            .map(|(tensor, (buffer, elements))| Array::from_start(tensor.dtype, buffer.bytes(), *elements))
            .collect())
    };
    let outputs = runs.map(run).collect();
    // SAFETY: it is null, or the export's own.
    unsafe { destroy(state) };
    outputs
}

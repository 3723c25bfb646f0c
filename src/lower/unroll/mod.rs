//! Unrolls register tiles into named values and vectors. On the way it shares loads, hoists what a
//! loop does not change, and drops the guards that ranges prove.
//!
//! Each file uses only those after it: `statements`, `assign`, `dot`, `evaluate`, `load`, `state`, `arithmetic`,
//! `integers` and `words`, `values`.

mod arithmetic;
mod assign;
mod dot;
mod evaluate;
mod integers;
mod load;
mod order;
mod state;
mod statements;
mod values;
mod words;

use super::code::{Instruction, Kernel, Lowered, Op, Type};
use super::level::{Level, count};
use super::nest::{KernelArray, Nest, Nests, Statement, workgroup_bytes};
use crate::hardware::Hardware;
use crate::schedule::{Capabilities, LoopAxis};
use crate::workload::Var;
use state::Unroller;
use values::INT;

pub fn unroll(nests: Nests, hardware: &Hardware, capabilities: &Capabilities) -> Lowered {
    let Nests { arrays, interface, prepare, run } = nests;
    let [prepare, run] = [(prepare, true), (run, false)].map(|(nests, runs_once)| {
        nests.iter().map(|nest| kernel(nest, runs_once, &arrays, capabilities)).collect()
    });
    Lowered { arrays, interface, prepare, run, hardware: hardware.clone() }
}

fn kernel(nest: &Nest, runs_once: bool, arrays: &[KernelArray], capabilities: &Capabilities) -> Kernel {
    let mut unroller = Unroller::new(arrays, capabilities);
    let workgroup = Level::Workgroup.var(nest.workgroups.len(), count(&nest.workgroups));
    unroller.bind_digits(&nest.workgroups, Op::WorkgroupNumber, workgroup);
    let invocation = Level::Local.var(0, count(&nest.invocations));
    unroller.bind_digits(&nest.invocations, Op::InvocationNumber, invocation);
    if let Some(lane) = unroller.lane {
        let numbers = unroller.values.make(Op::LaneNumbers, &[], Type { lanes: lane.extent, ..INT });
        unroller.vars.insert(lane, numbers);
    }
    if !nest.guards.is_empty() {
        let has_work = unroller.all_non_negative(&nest.guards);
        unroller.emit(has_work);
        unroller.push(Instruction::LeaveUnless(has_work));
    }
    unroller.statements(&nest.body);
    let Unroller { values, mut scopes, bindings, variables, .. } = unroller;
    Kernel {
        output: nest.output,
        runs_once,
        updates: Statement::assigns(&nest.body)
            .iter()
            .any(|assign| assign.target == nest.output && assign.update.is_some()),
        workgroups: count(&nest.workgroups),
        invocations: count(&nest.invocations),
        workgroup_bytes: workgroup_bytes(bindings.iter().map(|binding| &arrays[binding.array.0])),
        bindings,
        values: values.all,
        variables,
        body: scopes.remove(0),
    }
}

impl Unroller<'_> {
    fn bind_digits(&mut self, digits: &[Var], op: Op, number: Var) {
        let value = self.values.make(op, &[], INT);
        self.vars.insert(number, value);
        for (var, index) in LoopAxis(digits.to_vec()).unravel(number.into()) {
            let value = self.index(&index);
            self.vars.insert(var, value);
        }
    }
}

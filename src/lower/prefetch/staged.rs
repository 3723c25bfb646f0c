//! Software pipelining: a loop loads its next staged tiles into registers while it computes from the present ones.

use crate::lower::bind::guarded;
use crate::lower::nest::{Assign, KernelArray, Memory, Statement};
use crate::lower::view::View;
use crate::workload::{BinaryOp, Expr, Index, Read, TensorId};

pub fn fetch_staged_tiles(statements: &mut Vec<Statement>, arrays: &mut Vec<KernelArray>) {
    for mut statement in std::mem::take(statements) {
        if let Statement::Loop { var, trips, body, .. } = &mut statement {
            fetch_staged_tiles(body, arrays);
            // A loop's fills come before its first barrier.
            let barrier = body.iter().position(|own| matches!(own, Statement::Barrier)).unwrap_or(0);
            let mut loads = Vec::new();
            body[..barrier].iter_mut().for_each(|fill| take_loads(fill, arrays, &mut loads));
            let at = |trip: Index| {
                let of_trip = |load: &Assign| Assign {
                    value: load.value.at(&[*var], std::slice::from_ref(&trip)),
                    ..load.clone()
                };
                Vec::from_iter(loads.iter().map(of_trip).map(Statement::Assign))
            };
            statements.extend(at(0.into()));
            let next = Index::binary(BinaryOp::Min, Index::from(*var) + 1, trips.clone() - 1);
            // After the barrier, a compiler would put the loads off to save registers.
            body.splice(barrier..barrier, at(next));
        }
        statements.push(statement);
    }
}

/// Has a fill read register tiles in place of buffers. It keeps its padding and arithmetic, which would wait for the loads.
fn take_loads(fill: &mut Statement, arrays: &mut Vec<KernelArray>, loads: &mut Vec<Assign>) {
    let Statement::Assign(Assign { target, block, value, update: None, .. }) = fill else { return };
    if arrays[target.0].memory != Memory::Workgroup {
        return;
    }
    *value = value.map_reads(|mut read| {
        let (source, tile) = (arrays[read.tensor.0].clone(), TensorId(arrays.len()));
        if !matches!(source.memory, Memory::Buffer(_)) {
            return Expr::Read(read);
        }
        let held = Expr::Read(Read::new(tile, block.indices()));
        let held = match read.fallback.take() {
            Some(padding) => guarded(source.view.guards(&read.indices), held, *padding),
            None => held,
        };
        arrays.push(KernelArray {
            dtype: source.dtype.widened(),
            memory: Memory::Registers,
            view: View::row_major(&block.shape()),
            width: block.width(),
            layout: None,
            ..source
        });
        loads.push(Assign::new(tile, block.indices(), block, Expr::Read(read)));
        held
    });
}

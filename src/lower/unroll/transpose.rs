//! A CPU's vectors whose lanes are far apart in memory. Where another variable of the block runs along it, elements move by
//! runs and are transposed in registers, which is several times quicker than moving each alone.

use super::Unroller;
use super::evaluate::{At, Lanes};
use crate::lower::code::{Op, Scalar, Type, ValueId};
use crate::lower::level::{Level, along_memory};
use crate::lower::nest::{Assign, Memory};
use crate::workload::{Index, Read, Var};

impl Unroller<'_> {
    /// A column of the square that whole vectors along memory give.
    pub fn read_transposed(&mut self, read: &Read, at: &At) -> Option<ValueId> {
        let (array, lane, vector) = (&self.arrays[read.tensor.0], self.lane?, at.vector?);
        let along = along_memory(&array.view.address(&read.indices), vector)
            .filter(|along| along.extent % at.lanes == 0 && array.memory != Memory::Registers)?;
        let (position, fallback) = (
            at.value(along)?,
            read.fallback.as_deref().map(|fallback| self.expr(fallback, array.scalar(), at)),
        );
        let first = Index::from(position - position % at.lanes);
        let widened = |index: &Index| index.substitute(&|var| (var == along).then(|| first.clone() + lane));
        let indices = Vec::from_iter(read.indices.iter().map(widened));
        let row = |row| self.element(read.tensor, &at.fix_all(&indices, Lanes::One(row)), fallback);
        let rows = (0..at.lanes).map(row).collect();
        Some(self.transpose(rows, at.lanes)[(position % at.lanes) as usize])
    }

    /// Stores the vectors at this point and at the next steps of a variable, if it is the first of their run.
    pub fn store_transposed(&mut self, assign: &Assign, at: &At, (along, run): (Var, i64)) {
        if at.value(along).is_some_and(|position| position % run != 0) {
            return;
        }
        let vector_at = |step| {
            let mut values = at.values.to_vec();
            values[Level::number(along)] += step;
            self.expr(&assign.value, Scalar::Float, &At { values: &values, ..*at })
        };
        let vectors = (0..run).map(vector_at).collect();
        let (rows, guards) = (self.transpose(vectors, at.lanes), at.fix_all(&assign.guards, Lanes::One(0)));
        for lane in 0..at.lanes {
            let (row, ty) = (rows[(lane % run) as usize], Type { scalar: Scalar::Float, lanes: run });
            let value =
                if run < at.lanes { self.values.make(Op::Run(lane - lane % run), &[row], ty) } else { row };
            let address =
                self.arrays[assign.target.0].view.address(&at.fix_all(&assign.indices, Lanes::One(lane)));
            self.store(assign, 1, &address, &guards, value);
        }
    }

    /// Transposes each square that lies side by side in a power of two of vectors.
    fn transpose(&mut self, mut rows: Vec<ValueId>, lanes: i64) -> Vec<ValueId> {
        for bit in (0..rows.len().ilog2()).map(|exponent| 1 << exponent) {
            let traded = |at: usize| {
                let pair = [at & !bit, at | bit].map(|row| self.values.widen(rows[row], lanes));
                let op = Op::Trade { bit: bit as i64, is_set: at & bit != 0 };
                self.values.make(op, &pair, self.values.get(pair[0]).ty)
            };
            rows = (0..rows.len()).map(traded).collect();
        }
        rows
    }
}

//! The statements `past` and `state`.

use super::scope::Resolver;
use crate::workload::error::{Result, fail};
use crate::workload::syntax::{Ast, Identifier, VarBinding};
use crate::workload::{Atom, DType, Length, Role, Size, Sizes, State, Tensor, TensorId, ranged};

impl Resolver<'_> {
    pub(super) fn past(&mut self, VarBinding { name, bound }: &VarBinding, overrides: &Sizes) -> Result<()> {
        self.check_new(name)?;
        if self.past.is_some() || ranged(&self.workload.sizes).count() > 0 {
            return fail(&name.place, "a workload has one `past`, which comes before any ranged size");
        }
        let context = self.end_of_range(bound)?;
        if context < 2 {
            return fail(&bound.place, format!("state must have room for at least 2 rows, not {context}"));
        }
        let whole = Size::Ranged(0, context - 1);
        let size = overrides.iter().rfind(|(own, _)| *own == name.text).map_or(whole, |(_, size)| *size);
        if size != whole && (size.is_ranged() || !whole.contains(size.ends()[0])) {
            return fail(
                &name.place,
                format!("{name} counts the rows of earlier runs, so it cannot be {size}: change its bound"),
            );
        }
        self.past = Some(Length::of(size, 0));
        self.sizes.push((name.text.clone(), Length::of(size, 0)));
        self.workload.sizes.push((name.text.clone(), size));
        Ok(())
    }

    pub(super) fn state(
        &mut self,
        name: &Identifier,
        axes: &[VarBinding],
        dtype: DType,
        body: &Ast,
    ) -> Result<()> {
        self.check_new(name)?;
        let Some(past) = self.past.clone() else {
            return fail(
                &name.place,
                format!("{name} is state, so a line such as `past P < 1024` must come before it"),
            );
        };
        let rows = TensorId(self.workload.tensors.len());
        self.computed(
            Role::Output,
            &Identifier { text: format!("{}.new", name.text), ..name.clone() },
            axes,
            dtype,
            body,
        )?;
        let mut extents = self.workload.tensor(rows).extents.clone();
        let is_plain = extents.split_first().is_some_and(|(count, row)| {
            let is_size = matches!((count.terms(), count.offset()), ([], _) | ([(Atom::Length(_), 1)], 0));
            is_size && row.iter().all(|extent| !extent.has_length())
        });
        if !is_plain {
            return fail(
                &name.place,
                format!(
                    "the first bound of {name} is the rows that a run appends, and must be a number or one size. The others must be fixed"
                ),
            );
        }
        if self.workload.states.iter().any(|other| self.workload.tensor(other.rows).extents[0] != extents[0])
        {
            return fail(&name.place, format!("{name} must append as many rows as the state before it"));
        }
        extents[0] = past + &extents[0];
        let shape = Vec::from_iter(extents.iter().map(|extent| extent.range().max));
        super::check_shape(name, &shape, Role::State)?;
        if shape[1..].iter().product::<i64>() * dtype.bits() % 32 != 0 {
            return fail(
                &name.place,
                format!(
                    "a row of {name} must be a multiple of four bytes: add elements to it, or use a wider type"
                ),
            );
        }
        let name = name.text.clone();
        self.workload.tensors.push(Tensor {
            name,
            shape,
            extents,
            dtype,
            range: None,
            role: Role::Input,
            definition: None,
        });
        self.chain_depths.push(self.chain_depths[rows.0] + 1);
        self.workload.states.push(State { rows, whole: TensorId(rows.0 + 1) });
        Ok(())
    }
}

//! Turns a syntax tree into a checked workload. This file has the statements. Float values, integer values and conditions
//! contain one another, so their three files call one another.

mod condition;
mod index;
mod integer;
mod scope;
mod state;
mod value;

use super::Range;
use super::error::{Mistake, Result, fail};
use super::syntax::{Ast, Declaration, Identifier, VarBinding};
use super::{DType, Definition, Index, Length, Role, Size, Sizes, Tensor, Workload, limits, ranged};
use scope::Resolver;

pub fn workload(text: &str, statements: &[Declaration], overrides: &Sizes) -> Result<Workload> {
    check_overrides(statements, overrides)?;
    let mut resolver = Resolver { text, enclosing_terms: 1, ..Resolver::default() };
    for statement in statements {
        match statement {
            Declaration::Size { name, value, end } => resolver.size(name, value, end.as_ref(), overrides)?,
            Declaration::Past(binding) => resolver.past(binding, overrides)?,
            Declaration::Computed { role: Role::State, name, axes, dtype, body } => {
                resolver.state(name, axes, *dtype, body)?
            }
            Declaration::Given { role, name, shape, dtype, range } => {
                let range =
                    range.as_ref().map(|ends| resolver.promised_range(name, *dtype, ends)).transpose()?;
                resolver.given(*role, name, shape, *dtype, range)?
            }
            Declaration::Computed { role, name, axes, dtype, body } => {
                resolver.computed(*role, name, axes, *dtype, body)?
            }
        }
    }
    if resolver.workload.outputs().count() == resolver.workload.states.len() {
        let end = text.trim_end().len();
        return fail(&(end..end), "the workload has no output; define one as `output Y[i < N] = ...`");
    }
    Ok(resolver.workload)
}

fn check_overrides(statements: &[Declaration], overrides: &Sizes) -> Result<()> {
    let sizes = statements.iter().filter_map(|statement| match statement {
        Declaration::Size { name, .. } => Some(&*name.text),
        _ => None,
    });
    let sizes: Vec<&str> = sizes.collect();
    let is_past = |name: &str| {
        statements.iter().any(|own| matches!(own, Declaration::Past(past) if past.name.text == name))
    };
    for (name, value) in overrides.iter().filter(|(name, _)| !is_past(name)) {
        let message = if sizes.is_empty() {
            format!("there is no size `{name}` to override: the workload names none")
        } else if !sizes.contains(&name.as_str()) {
            format!("there is no size `{name}` to override: the workload has {}", sizes.join(", "))
        } else if let Err(cause) = value.check(name) {
            cause
        } else {
            continue;
        };
        return Err(Mistake { message, place: None });
    }
    Ok(())
}

impl Resolver<'_> {
    fn size(&mut self, name: &Identifier, value: &Ast, end: Option<&Ast>, overrides: &Sizes) -> Result<()> {
        self.check_new(name)?;
        let size = match (overrides.iter().rfind(|(overridden, _)| *overridden == name.text), end) {
            (Some((_, size)), _) => *size,
            (None, Some(end)) => Size::Ranged(self.end_of_range(value)?, self.end_of_range(end)?),
            (None, None) => {
                let value = self.size_value(value)?;
                self.workload
                    .sizes
                    .extend(value.as_constant().map(|fixed| (name.text.clone(), fixed.into())));
                self.sizes.push((name.text.clone(), value));
                return Ok(());
            }
        };
        size.check(&name.text).or_else(|cause| fail(&name.place, cause))?;
        let ([min, max], number) = (size.ends(), ranged(&self.workload.sizes).count());
        if size.is_ranged() && number == limits::RANGED_SIZES {
            return fail(&name.place, format!("{name} is past the limit of {number} ranged sizes"));
        }
        self.sizes.push((name.text.clone(), Length::of(size, number)));
        self.workload.sizes.push((name.text.clone(), Size::between(min, max)));
        Ok(())
    }

    fn end_of_range(&mut self, node: &Ast) -> Result<i64> {
        let Some(end) = self.size_value(node)?.as_constant() else {
            return fail(
                &node.place,
                format!("the ends of a range must be fixed, but `{}` is ranged", self.source(node)),
            );
        };
        Ok(end)
    }

    fn promised_range(
        &mut self,
        name: &Identifier,
        dtype: DType,
        [least, greatest]: &[Ast; 2],
    ) -> Result<Range> {
        let range = Range { min: self.end_of_range(least)?, max: self.end_of_range(greatest)? };
        if !dtype.is_narrow() || range.min > range.max || !range.fits(dtype) {
            let cause =
                "only integers of up to 16 bits can have a range, which must run upwards within their type";
            return fail(&name.place, format!("{name} is of type `{dtype}`, and {cause}"));
        }
        Ok(range)
    }

    fn given(
        &mut self,
        role: Role,
        name: &Identifier,
        shape: &[Ast],
        dtype: DType,
        range: Option<Range>,
    ) -> Result<()> {
        self.check_new(name)?;
        let extents = shape.iter().enumerate().map(|(dimension, extent)| {
            self.extent(extent, &format!("dimension {} of {name}", dimension + 1))
        });
        let extents = extents.collect::<Result<Vec<_>>>()?;
        if role == Role::Weight && extents.iter().any(Index::has_length) {
            return fail(
                &name.place,
                format!(
                    "{name} is given once, so its shape cannot have a ranged size: make it an `input`, or give it its greatest size"
                ),
            );
        }
        let shape = Vec::from_iter(extents.iter().map(|extent| extent.range().max));
        check_shape(name, &shape, role)?;
        self.workload.tensors.push(Tensor {
            name: name.text.clone(),
            shape,
            extents,
            dtype,
            range,
            role,
            definition: None,
        });
        self.chain_depths.push(0);
        Ok(())
    }

    fn computed(
        &mut self,
        role: Role,
        name: &Identifier,
        axes: &[VarBinding],
        dtype: DType,
        body: &Ast,
    ) -> Result<()> {
        self.check_new(name)?;
        let axes = self.bind(axes)?;
        let shape: Vec<i64> = axes.iter().map(|axis| axis.extent).collect();
        check_shape(name, &shape, role)?;
        let extents = axes.iter().map(|&axis| self.workload.bounds.of(axis)).collect();
        let definition = Some(Definition { axes, body: self.body(body, dtype)? });
        let tensor = Tensor { name: name.text.clone(), shape, extents, dtype, range: None, role, definition };
        self.variables.clear();
        self.guards.clear();

        let chain_depth = body.depth + std::mem::take(&mut self.deepest_chain_read);
        if chain_depth > limits::CHAIN_DEPTH {
            let limit = limits::CHAIN_DEPTH;
            let message = format!(
                "{name} and the chain of tensors behind it are nested deeper than the limit of {limit}"
            );
            return fail(&name.place, message);
        }
        self.operations += tensor.operations();
        if self.operations > limits::OPERATIONS {
            let (total, limit) = (self.operations, limits::OPERATIONS);
            let message =
                format!("{name} brings the workload to {total:.1e} operations; the limit is {limit:e}");
            return fail(&name.place, message);
        }
        self.workload.tensors.push(tensor);
        self.chain_depths.push(chain_depth);
        Ok(())
    }

    fn check_new(&self, name: &Identifier) -> Result<()> {
        let problem = if self.size_named(&name.text).is_some() {
            "is already defined, as a size".into()
        } else if self.tensor_named(&name.text).is_some() {
            "is already defined, as a tensor".into()
        } else if self.sizes.len() + self.workload.tensors.len() == limits::DEFINITIONS {
            format!("is past the limit of {} sizes and tensors", limits::DEFINITIONS)
        } else {
            return Ok(());
        };
        fail(&name.place, format!("{name} {problem}"))
    }
}

fn check_shape(name: &Identifier, shape: &[i64], role: Role) -> Result<()> {
    if shape.len() > limits::RANK {
        let (rank, limit) = (shape.len(), limits::RANK);
        return fail(&name.place, format!("{name} has {rank} dimensions; the limit is {limit}"));
    }
    let limit = if role == Role::Temporary { limits::INTERMEDIATE_ELEMENTS } else { limits::ELEMENTS };
    if shape.iter().copied().fold(1, i64::saturating_mul) > limit {
        let message =
            format!("{name} is too large: its shape is {shape:?}, and the limit is {limit} elements");
        return fail(&name.place, message);
    }
    Ok(())
}

//! Builds expressions of the language in Rust, as in `max(x, 0.0) + 0.01 * min(x, 0.0)`.
//!
//! The result is a syntax tree, which [`definition`] types and checks by the same rules as a workload's text. So `a / b`
//! floors in an index and in an integer tensor, and not elsewhere. An `i64` is an integer literal and an `f32` a float one.

use std::ops;

use indexmap::IndexMap;

use super::lexer::Literal;
pub use super::syntax::{Ast, Relation};
use super::syntax::{AstKind, Declaration, Identifier, InfixOp, Reduction, Subscript, VarBinding};
use super::{BinaryOp, Bounds, DType, Definition, Index, ReduceOp, Role, TensorId, limits, parser, resolve};

/// A checked definition. Its variables are numbered from zero, and its tensors are positions in `operands`.
pub struct Built {
    pub definition: Definition,
    pub operands: Vec<TensorId>,
    pub variables: usize,
    pub bounds: Bounds,
}

/// Defines a tensor whose element at [`axes`] is `body`. `type_of` gives the shape and the type of a tensor that it reads.
pub fn definition<'a>(
    shape: &[Index],
    dtype: DType,
    body: Ast,
    type_of: impl Fn(TensorId) -> Result<(&'a [Index], DType), String>,
) -> Result<Built, String> {
    let (mut operands, mut statements) = (IndexMap::new(), Vec::new());
    body.find_operands(&mut operands);
    for (&id, name) in &operands {
        let (shape, dtype) = type_of(id)?;
        let shape = shape.iter().map(Ast::from).collect();
        statements.push(Declaration::Given {
            role: Role::Input,
            name: name.clone(),
            shape,
            dtype,
            range: None,
        });
    }
    parser::check_nesting(body.depth, &body.place).map_err(|error| error.message)?;
    let (name, axes) = (identifier("Y"), bindings('i', shape));
    statements.push(Declaration::Computed { role: Role::Output, name, axes, dtype, body });
    let mut workload = resolve::workload("", &statements, &[]).map_err(|error| error.message)?;
    Ok(Built {
        definition: workload.tensors.pop().and_then(|output| output.definition).expect("it is defined last"),
        operands: operands.into_keys().collect(),
        variables: workload.variable_names.len(),
        bounds: workload.bounds,
    })
}

/// The variable that runs along one axis of the tensor being defined.
pub fn axis(position: usize) -> Ast {
    variable('i', position)
}

/// The variable of the reduction around an expression, at this position among its own.
pub fn reduced(position: usize) -> Ast {
    variable('r', position)
}

pub fn axes(rank: usize) -> Vec<Ast> {
    (0..rank).map(axis).collect()
}

/// An element of a tensor. The indices must stay in range.
pub fn read(tensor: TensorId, indices: &[Ast]) -> Ast {
    subscript(tensor, indices, None)
}

/// An element of a tensor, or `fallback` where an index is out of range.
pub fn read_or(tensor: TensorId, indices: &[Ast], fallback: impl Into<Ast>) -> Ast {
    subscript(tensor, indices, Some(Box::new(fallback.into())))
}

/// `if condition then a else b`
pub fn select(condition: Ast, a: impl Into<Ast>, b: impl Into<Ast>) -> Ast {
    Ast::new(AstKind::If(Box::new([condition, a.into(), b.into()])))
}

pub fn cast(dtype: DType, operand: impl Into<Ast>) -> Ast {
    Ast::new(AstKind::Call(identifier(dtype), vec![operand.into()]))
}

/// `term` is given one variable for each extent, and must not hold another reduction.
pub fn reduce(op: ReduceOp, extents: &[impl Into<Index> + Clone], term: impl FnOnce(&[Ast]) -> Ast) -> Ast {
    reduce_where(op, extents, |variables| (None, term(variables)))
}

/// The same, where `term` also gives the condition under which it counts.
pub fn reduce_where(
    op: ReduceOp,
    extents: &[impl Into<Index> + Clone],
    term: impl FnOnce(&[Ast]) -> (Option<Ast>, Ast),
) -> Ast {
    let (filter, term) = term(&Vec::from_iter((0..extents.len()).map(reduced)));
    Ast::new(AstKind::Reduce(Reduction { op, bindings: bindings('r', &sized(extents)), filter, term }.into()))
}

/// The position at which `key` has a rank, as `argmax` and `argmin` give it.
pub fn ranked(op: ReduceOp, extent: &Index, key: impl FnOnce(Ast) -> Ast, rank: Ast) -> Ast {
    let binding = bindings('r', std::slice::from_ref(extent)).remove(0);
    Ast::new(AstKind::Rank(op, binding.into(), [key(reduced(0)), rank].into()))
}

pub fn sum(extents: &[impl Into<Index> + Clone], term: impl FnOnce(&[Ast]) -> Ast) -> Ast {
    reduce(ReduceOp::Sum, extents, term)
}

/// Extents as indices, whether they are numbers or depend on lengths.
pub fn sized(extents: &[impl Into<Index> + Clone]) -> Vec<Index> {
    extents.iter().cloned().map(Into::into).collect()
}

macro_rules! functions {
    ($($name:ident($($argument:ident),+))+) => {$(
        pub fn $name($($argument: impl Into<Ast>),+) -> Ast {
            Ast::new(AstKind::Call(identifier(stringify!($name)), vec![$($argument.into()),+]))
        }
    )+};
}

functions! {
    abs(x) cos(x) erf(x) exp(x) expm1(x) floor(x) isnan(x) log(x) log1p(x) round(x) rsqrt(x) sigmoid(x) sin(x) sqrt(x) tanh(x)
    fmod(a, b) max(a, b) min(a, b) pow(a, b)
}

/// Lets an expression, a reference to one or a number stand on either side of each operator.
macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),+) => {$(
        operators!($trait $method $op: [T: Into<Ast>] Ast, T; [T: Into<Ast>] &Ast, T;
            [] i64, Ast; [] i64, &Ast; [] f32, Ast; [] f32, &Ast);
    )+};
    ($trait:ident $method:ident $op:ident: $([$($generics:tt)*] $left:ty, $right:ty);+) => {$(
        impl<$($generics)*> ops::$trait<$right> for $left {
            type Output = Ast;

            fn $method(self, right: $right) -> Ast {
                infix(InfixOp::Binary(BinaryOp::$op), self, right)
            }
        }
    )+};
}

operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Mod,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl ShiftLeft, Shr shr ShiftRight
}

pub fn neg(operand: impl Into<Ast>) -> Ast {
    Ast::new(AstKind::Negate(Box::new(operand.into())))
}

impl Ast {
    pub fn compare(&self, relation: Relation, other: impl Into<Ast>) -> Ast {
        infix(InfixOp::Compare(relation), self, other)
    }

    pub fn and(self, other: Ast) -> Ast {
        infix(InfixOp::And, self, other)
    }

    pub fn or(self, other: Ast) -> Ast {
        infix(InfixOp::Or, self, other)
    }

    /// A tree that is too deep keeps only its depth, for which [`definition`] refuses it. So a model of absurd rank cannot
    /// overflow the stack.
    fn new(kind: AstKind) -> Ast {
        let depth = kind.depth();
        let kind = if depth > limits::NESTING { AstKind::Number(0.into()) } else { kind };
        Ast { kind, place: 0..0, depth }
    }

    fn find_operands(&self, found: &mut IndexMap<TensorId, Identifier>) {
        if let AstKind::Read(Subscript { operand: Some(id), tensor, .. }) = &self.kind {
            found.insert(*id, tensor.clone());
        }
        self.kind.children().into_iter().for_each(|child| child.find_operands(found));
    }
}

impl From<&Ast> for Ast {
    fn from(ast: &Ast) -> Ast {
        ast.clone()
    }
}

impl From<i64> for Ast {
    fn from(number: i64) -> Ast {
        Ast::new(AstKind::Number(number.into()))
    }
}

/// It must depend on lengths alone.
impl From<&Index> for Ast {
    fn from(size: &Index) -> Ast {
        size.as_constant().map_or_else(|| Ast::new(AstKind::Size(size.clone())), Ast::from)
    }
}

impl From<Index> for Ast {
    fn from(size: Index) -> Ast {
        Ast::from(&size)
    }
}

impl From<f32> for Ast {
    fn from(number: f32) -> Ast {
        match number {
            f32::NEG_INFINITY => neg(f32::INFINITY),
            f32::INFINITY => Ast::new(AstKind::Name("inf".into())),
            _ if number.is_nan() => Ast::new(AstKind::Name("nan".into())),
            _ => Ast::new(AstKind::Number(Literal { integer: None, single: number, double: number.into() })),
        }
    }
}

fn infix(op: InfixOp, a: impl Into<Ast>, b: impl Into<Ast>) -> Ast {
    Ast::new(AstKind::Infix(op, Box::new([a.into(), b.into()])))
}

fn subscript(id: TensorId, indices: &[Ast], fallback: Option<Box<Ast>>) -> Ast {
    let tensor = identifier(format_args!("operand{}", id.0));
    Ast::new(AstKind::Read(Subscript { tensor, operand: Some(id), indices: indices.into(), fallback }))
}

fn identifier(text: impl ToString) -> Identifier {
    Identifier { text: text.to_string(), place: 0..0 }
}

fn variable(letter: char, position: usize) -> Ast {
    Ast::new(AstKind::Name(format!("{letter}{position}")))
}

fn bindings(letter: char, extents: &[Index]) -> Vec<VarBinding> {
    let binding = |(position, extent): (usize, &Index)| VarBinding {
        name: identifier(format_args!("{letter}{position}")),
        bound: extent.into(),
    };
    extents.iter().enumerate().map(binding).collect()
}

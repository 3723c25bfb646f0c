//! The syntax tree: what was written, before names or types mean anything.

use std::fmt;

use super::error::Place;
use super::lexer::Literal;
use super::{BinaryOp, DType, Index, ReduceOp, Role, TensorId};

/// A statement such as `input A[M], B[N]` is one of these for each name.
pub enum Declaration {
    /// With an `end` it is a range.
    Size {
        name: Identifier,
        value: Ast,
        end: Option<Ast>,
    },
    /// `past P < N`
    Past(VarBinding),
    Given {
        role: Role,
        name: Identifier,
        shape: Vec<Ast>,
        dtype: DType,
        /// The least and the greatest that its elements are promised to be.
        range: Option<[Ast; 2]>,
    },
    Computed {
        role: Role,
        name: Identifier,
        axes: Vec<VarBinding>,
        dtype: DType,
        body: Ast,
    },
}

#[derive(Clone)]
pub struct Identifier {
    pub text: String,
    pub place: Place,
}

/// `name < bound`
#[derive(Clone)]
pub struct VarBinding {
    pub name: Identifier,
    pub bound: Ast,
}

/// An expression that is not yet typed or checked. It comes from the parser or from [`super::build`].
#[derive(Clone)]
pub struct Ast {
    pub(super) kind: AstKind,
    /// Empty if it was built, and so has no text.
    pub(super) place: Place,
    /// The height of the tree from here down.
    pub(super) depth: usize,
}

#[derive(Clone)]
pub enum AstKind {
    Number(Literal),
    Name(String),
    /// In an expression that was built, a value that depends on lengths.
    Size(Index),
    Read(Subscript),
    Call(Identifier, Vec<Ast>),
    Negate(Box<Ast>),
    Not(Box<Ast>),
    Infix(InfixOp, Box<[Ast; 2]>),
    If(Box<[Ast; 3]>),
    Reduce(Box<Reduction>),
    /// `argmax[variable](key, rank)`
    Rank(ReduceOp, Box<VarBinding>, Box<[Ast; 2]>),
}

/// `op[bindings if filter](term)`
#[derive(Clone)]
pub struct Reduction {
    pub op: ReduceOp,
    pub bindings: Vec<VarBinding>,
    pub filter: Option<Ast>,
    pub term: Ast,
}

/// `tensor[indices] ?? fallback`
#[derive(Clone)]
pub struct Subscript {
    pub tensor: Identifier,
    /// In an expression that was built, the builder's own id for the tensor.
    pub operand: Option<TensorId>,
    pub indices: Vec<Ast>,
    pub fallback: Option<Box<Ast>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum InfixOp {
    Or,
    And,
    Compare(Relation),
    Binary(BinaryOp),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
}

impl InfixOp {
    pub fn from_symbol(symbol: &str) -> Option<InfixOp> {
        INFIX.iter().find(|(_, own, _)| *own == symbol).map(|(op, ..)| *op)
    }

    /// Its symbol and its precedence, unless it is written as a function.
    pub fn notation(self) -> Option<(&'static str, u8)> {
        INFIX.iter().find(|(op, ..)| *op == self).map(|&(_, symbol, precedence)| (symbol, precedence))
    }

    pub fn precedence(self) -> u8 {
        self.notation().map_or(0, |(_, precedence)| precedence)
    }
}

/// Each operator with its symbol and its precedence, in which higher binds tighter.
const INFIX: [(InfixOp, &str, u8); 18] = [
    (InfixOp::Or, "||", 1),
    (InfixOp::And, "&&", 2),
    (InfixOp::Compare(Relation::Less), "<", 3),
    (InfixOp::Compare(Relation::LessOrEqual), "<=", 3),
    (InfixOp::Compare(Relation::Greater), ">", 3),
    (InfixOp::Compare(Relation::GreaterOrEqual), ">=", 3),
    (InfixOp::Compare(Relation::Equal), "==", 3),
    (InfixOp::Compare(Relation::NotEqual), "!=", 3),
    (InfixOp::Binary(BinaryOp::Or), "|", 4),
    (InfixOp::Binary(BinaryOp::Xor), "^", 5),
    (InfixOp::Binary(BinaryOp::And), "&", 6),
    (InfixOp::Binary(BinaryOp::ShiftLeft), "<<", 7),
    (InfixOp::Binary(BinaryOp::ShiftRight), ">>", 7),
    (InfixOp::Binary(BinaryOp::Add), "+", 8),
    (InfixOp::Binary(BinaryOp::Sub), "-", 8),
    (InfixOp::Binary(BinaryOp::Mul), "*", 9),
    (InfixOp::Binary(BinaryOp::Div), "/", 9),
    (InfixOp::Binary(BinaryOp::Mod), "%", 9),
];

impl BinaryOp {
    pub(super) fn needs_integers(self) -> bool {
        use BinaryOp::*;
        matches!(self, Mod | And | Or | Xor | ShiftLeft | ShiftRight)
    }
}

impl AstKind {
    /// The expressions directly inside this one.
    pub fn children(&self) -> Vec<&Ast> {
        match self {
            AstKind::Number(_) | AstKind::Name(_) | AstKind::Size(_) => Vec::new(),
            AstKind::Read(read) => read.indices.iter().chain(read.fallback.as_deref()).collect(),
            AstKind::Call(_, arguments) => arguments.iter().collect(),
            AstKind::Negate(operand) | AstKind::Not(operand) => vec![operand],
            AstKind::Infix(_, operands) => operands.iter().collect(),
            AstKind::If(parts) => parts.iter().collect(),
            AstKind::Reduce(reduction) => {
                let bounds = reduction.bindings.iter().map(|own| &own.bound);
                bounds.chain(&reduction.filter).chain([&reduction.term]).collect()
            }
            AstKind::Rank(_, binding, arguments) => {
                [&binding.bound].into_iter().chain(&**arguments).collect()
            }
        }
    }

    pub fn depth(&self) -> usize {
        1 + self.children().iter().map(|child| child.depth).max().unwrap_or(0)
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}`", self.text)
    }
}

/// An outline for messages about an expression that has no text to quote.
impl fmt::Display for Ast {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.kind {
            AstKind::Number(literal) => write!(out, "{}", literal.double),
            AstKind::Name(name) => write!(out, "{name}"),
            AstKind::Size(size) => write!(out, "{size:?}"),
            AstKind::Read(read) => write!(out, "{}[...]", read.tensor.text),
            AstKind::Infix(op, operands) => {
                write!(out, "({} {} {})", operands[0], op.notation().unwrap_or_default().0, operands[1])
            }
            _ => write!(out, "..."),
        }
    }
}

//! The syntax tree: what was written, before names or types mean anything.

use super::error::Place;
use super::lexer::Token;
use super::{BinaryOp, DType, ReduceOp, Role};

/// A statement such as `input A[M], B[N]` is one of these for each name.
pub enum Statement<'a> {
    Size { name: Token<'a>, value: Node<'a> },
    Given { role: Role, name: Token<'a>, shape: Vec<Node<'a>>, dtype: DType },
    Computed { role: Role, name: Token<'a>, axes: Vec<Binding<'a>>, dtype: DType, body: Node<'a> },
}

/// `name < bound`
pub struct Binding<'a> {
    pub name: Token<'a>,
    pub bound: Node<'a>,
}

pub struct Node<'a> {
    pub form: Form<'a>,
    pub place: Place,
    /// The height of the tree from here down.
    pub depth: usize,
}

pub enum Form<'a> {
    Number(&'a str),
    Name(&'a str),
    Read(Access<'a>),
    Call(Token<'a>, Vec<Node<'a>>),
    Negate(Box<Node<'a>>),
    Not(Box<Node<'a>>),
    Infix(Operator, Box<[Node<'a>; 2]>),
    If(Box<[Node<'a>; 3]>),
    Reduce(ReduceOp, Vec<Binding<'a>>, Box<Node<'a>>),
}

/// `tensor[indices] ?? fallback`
pub struct Access<'a> {
    pub tensor: Token<'a>,
    pub indices: Vec<Node<'a>>,
    pub fallback: Option<Box<Node<'a>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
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

impl Operator {
    pub fn spelled(symbol: &str) -> Option<Operator> {
        Some(match symbol {
            "||" => Operator::Or,
            "&&" => Operator::And,
            "<" => Operator::Compare(Relation::Less),
            "<=" => Operator::Compare(Relation::LessOrEqual),
            ">" => Operator::Compare(Relation::Greater),
            ">=" => Operator::Compare(Relation::GreaterOrEqual),
            "==" => Operator::Compare(Relation::Equal),
            "!=" => Operator::Compare(Relation::NotEqual),
            _ => Operator::Binary(INFIX.iter().find(|(_, own, _)| *own == symbol)?.0),
        })
    }

    /// Higher binds tighter.
    pub fn precedence(self) -> u8 {
        match self {
            Operator::Or => 1,
            Operator::And => 2,
            Operator::Compare(_) => 3,
            Operator::Binary(op) => 3 + op.infix().map_or(0, |(_, precedence)| precedence),
        }
    }
}

/// Each operator with its symbol and its precedence, in which higher binds tighter.
const INFIX: [(BinaryOp, &str, u8); 10] = [
    (BinaryOp::Or, "|", 1),
    (BinaryOp::Xor, "^", 2),
    (BinaryOp::And, "&", 3),
    (BinaryOp::ShiftLeft, "<<", 4),
    (BinaryOp::ShiftRight, ">>", 4),
    (BinaryOp::Add, "+", 5),
    (BinaryOp::Sub, "-", 5),
    (BinaryOp::Mul, "*", 6),
    (BinaryOp::Div, "/", 6),
    (BinaryOp::Mod, "%", 6),
];

impl BinaryOp {
    /// Its symbol and its precedence, unless it is written as a function.
    pub(super) fn infix(self) -> Option<(&'static str, u8)> {
        INFIX.iter().find(|(op, ..)| *op == self).map(|&(_, symbol, precedence)| (symbol, precedence))
    }

    pub(super) fn needs_integers(self) -> bool {
        use BinaryOp::*;
        matches!(self, Mod | And | Or | Xor | ShiftLeft | ShiftRight)
    }
}

impl Form<'_> {
    pub fn depth(&self) -> usize {
        let deepest = |nodes: &[Node]| nodes.iter().map(|node| node.depth).max().unwrap_or(0);
        1 + match self {
            Form::Number(_) | Form::Name(_) => 0,
            Form::Read(access) => {
                deepest(&access.indices).max(access.fallback.as_ref().map_or(0, |node| node.depth))
            }
            Form::Call(_, arguments) => deepest(arguments),
            Form::Negate(operand) | Form::Not(operand) => operand.depth,
            Form::Infix(_, operands) => deepest(&**operands),
            Form::If(parts) => deepest(&**parts),
            Form::Reduce(_, bindings, body) => {
                bindings.iter().fold(body.depth, |depth, binding| depth.max(binding.bound.depth))
            }
        }
    }
}

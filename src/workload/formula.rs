//! The language's arithmetic on its own, over named numbers: for a template's sizes and constraints.

use super::error::{Place, Result, did_you_mean, fail};
use super::syntax::{Ast, AstKind, InfixOp, Relation};
use super::{BinaryOp, lexer, parser};

/// Past this an f64 no longer holds every integer.
const EXACT: f64 = 9e15;

#[derive(Clone, Debug)]
pub enum Formula {
    Constant(f64),
    Variable(usize),
    Unary(fn(f64) -> f64, Box<Formula>),
    Binary(fn(f64, f64) -> f64, Box<[Formula; 2]>),
    If(Box<[Formula; 3]>),
}

/// What `/` does to two whole numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    Floors,
    IsExact,
}

impl Formula {
    /// The formulas, separated by commas, that fill a stretch of the text.
    pub(crate) fn list(
        text: &str,
        place: &Place,
        names: &[(String, Formula)],
        division: Division,
    ) -> Result<Vec<Formula>> {
        let tokens = lexer::tokenize(&text[..place.end], place.start)?;
        parser::expressions(&tokens)?.iter().map(|node| Formula::of(node, names, division)).collect()
    }

    fn of(node: &Ast, names: &[(String, Formula)], division: Division) -> Result<Formula> {
        let of = |node| Formula::of(node, names, division);
        let unary = |function, operand| Ok(Formula::Unary(function, Box::new(of(operand)?)));
        let binary = |function, a, b| Ok(Formula::Binary(function, Box::new([of(a)?, of(b)?])));
        let choice = |parts| Ok(Formula::If(Box::new(parts)));
        match &node.kind {
            AstKind::Number(literal) => Ok(Formula::Constant(literal.double)),
            AstKind::Name(name) => match names.iter().find(|(known, _)| known == name) {
                Some((_, formula)) => Ok(formula.clone()),
                None => {
                    let hint = did_you_mean(name, names.iter().map(|(known, _)| known.as_str()));
                    let message = format!("`{name}` is not a size or a tuned name defined before this{hint}");
                    fail(&node.place, message)
                }
            },
            AstKind::Negate(operand) => unary(|a| -a, operand),
            AstKind::Not(operand) => unary(|a| f64::from(a == 0.0), operand),
            AstKind::If(parts) => choice([of(&parts[0])?, of(&parts[1])?, of(&parts[2])?]),
            AstKind::Infix(operator, operands) => {
                let [a, b] = &**operands;
                match infix(*operator, division) {
                    Some(function) => binary(function, a, b),
                    None if *operator == InfixOp::And => choice([of(a)?, of(b)?, Formula::Constant(0.0)]),
                    None if *operator == InfixOp::Or => choice([of(a)?, Formula::Constant(1.0), of(b)?]),
                    None => {
                        fail(&node.place, "there are no bit operators here: use `&&`, `||` or `pow(x, y)`")
                    }
                }
            }
            AstKind::Call(name, arguments) => match (&*name.text, &arguments[..]) {
                ("min", [a, b]) => binary(f64::min, a, b),
                ("max", [a, b]) => binary(f64::max, a, b),
                ("pow", [a, b]) => binary(libm::pow, a, b),
                ("ratio", [a, b]) => binary(|a, b| a / b, a, b),
                ("abs", [a]) => unary(f64::abs, a),
                ("floor", [a]) => unary(f64::floor, a),
                ("sqrt", [a]) => unary(f64::sqrt, a),
                _ => fail(
                    &name.place,
                    "the functions here are min, max, pow and ratio of two, and abs, floor and sqrt of one",
                ),
            },
            AstKind::Size(_) | AstKind::Read(_) | AstKind::Reduce(_) | AstKind::Rank(..) => {
                fail(&node.place, "only numbers can be used here, and no tensor")
            }
        }
    }

    /// A truth is one or zero. It is `None` after a division by zero, or past the exact integers.
    pub fn value(&self, variables: &[f64]) -> Option<f64> {
        let value = match self {
            Formula::Constant(value) => return Some(*value),
            Formula::Variable(at) => return variables.get(*at).copied(),
            Formula::Unary(function, operand) => {
                return Some(function(operand.value(variables)?)).filter(|value| value.is_finite());
            }
            Formula::Binary(function, operands) => {
                function(operands[0].value(variables)?, operands[1].value(variables)?)
            }
            Formula::If(parts) => {
                return parts[if parts[0].value(variables)? != 0.0 { 1 } else { 2 }].value(variables);
            }
        };

        (value.abs() < EXACT).then_some(value)
    }

    pub fn last_variable(&self) -> Option<usize> {
        let operands: &[Formula] = match self {
            Formula::Constant(_) => &[],
            Formula::Variable(at) => return Some(*at),
            Formula::Unary(_, operand) => std::slice::from_ref(operand),
            Formula::Binary(_, operands) => &**operands,
            Formula::If(parts) => &**parts,
        };
        operands.iter().filter_map(Formula::last_variable).max()
    }
}

/// `None` for `&&` and `||`, whose right side is not always evaluated, and for the bit operators.
fn infix(operator: InfixOp, division: Division) -> Option<fn(f64, f64) -> f64> {
    Some(match operator {
        InfixOp::Binary(BinaryOp::Add) => |a, b| a + b,
        InfixOp::Binary(BinaryOp::Sub) => |a, b| a - b,
        InfixOp::Binary(BinaryOp::Mul) => |a, b| a * b,
        InfixOp::Binary(BinaryOp::Div) if division == Division::IsExact => |a, b| a / b,
        InfixOp::Binary(BinaryOp::Div) => {
            |a, b| if a.fract() == 0.0 && b.fract() == 0.0 { (a / b).floor() } else { a / b }
        }
        InfixOp::Binary(BinaryOp::Mod) => |a, b| a - b * (a / b).floor(),
        InfixOp::Compare(Relation::Less) => |a, b| f64::from(a < b),
        InfixOp::Compare(Relation::LessOrEqual) => |a, b| f64::from(a <= b),
        InfixOp::Compare(Relation::Greater) => |a, b| f64::from(a > b),
        InfixOp::Compare(Relation::GreaterOrEqual) => |a, b| f64::from(a >= b),
        InfixOp::Compare(Relation::Equal) => |a, b| f64::from(a == b),
        InfixOp::Compare(Relation::NotEqual) => |a, b| f64::from(a != b),
        _ => return None,
    })
}

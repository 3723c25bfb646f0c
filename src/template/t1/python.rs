//! Translates the Python expressions of a T1 description into a template's formulas. Nothing is run.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Result;
use crate::workload::{Division, Formula};

const MAX_ITEMS: usize = 4096;
const MAX_DEPTH: usize = 64;
/// What translating one expression may write, since a comprehension repeats its parts.
const MAX_BYTES: usize = 1 << 22;
/// From the loosest. Python's `not` binds at the level of the empty list.
const LEVELS: [&[&str]; 6] =
    [&["or"], &["and"], &[], &["==", "!=", "<=", ">=", "<", ">", "in"], &["+", "-"], &["*", "/", "//", "%"]];

/// The names that an expression may use.
#[derive(Default)]
pub struct Scope {
    /// With their values.
    pub parameters: BTreeMap<String, Vec<String>>,
    pub problem_size: Vec<String>,
}

#[derive(Clone)]
enum Term {
    /// A formula that needs no brackets around it.
    Number(String),
    List(Vec<String>),
}

struct Parser<'a> {
    scope: &'a Scope,
    tokens: &'a [&'a str],
    /// The variables of the comprehensions around it.
    bound: Vec<(&'a str, String)>,
    depth: usize,
    written: usize,
}

impl Scope {
    pub fn formula(&self, value: &Value) -> Result<String> {
        self.term(value)?.number()
    }

    pub fn constant(&self, value: &Value) -> Result<f64> {
        self.evaluated(&self.formula(value)?)
    }

    /// Each item is a plain number or word.
    pub fn list(&self, value: &Value) -> Result<Vec<String>> {
        let plain = |item: String| self.evaluated(&item).map_or(item, |number| number.to_string());
        Ok(self.term(value)?.items().into_iter().map(plain).collect())
    }

    fn term(&self, value: &Value) -> Result<Term> {
        let text = match value {
            Value::Array(items) => {
                return items.iter().map(|item| self.formula(item)).collect::<Result<_>>().map(Term::List);
            }
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let tokens = tokens(&text);
        let mut parser = Parser { scope: self, tokens: &tokens, bound: Vec::new(), depth: 0, written: 0 };
        let term = parser.expression().and_then(|term| parser.expect("").map(|()| term));
        term.map_err(|cause| format!("in `{}`, {cause}", String::from_iter(text.chars().take(200))))
    }

    /// A parameter with one value is a constant too.
    fn evaluated(&self, formula: &str) -> Result<f64> {
        let single = |(name, values): (&String, &Vec<String>)| match &values[..] {
            [value] => Some((name.clone(), Formula::Constant(value.parse().ok()?))),
            _ => None,
        };
        let names = Vec::from_iter(self.parameters.iter().filter_map(single));
        let formulas = Formula::list(formula, &(0..formula.len()), &names, Division::Floors).ok();
        formulas
            .and_then(|formulas| formulas.first()?.value(&[]))
            .ok_or(format!("`{formula}` is not one number"))
    }
}

impl Term {
    fn number(self) -> Result<String> {
        if let Term::Number(formula) = self {
            Ok(formula)
        } else {
            Err("a list stands where a number should".into())
        }
    }

    fn items(self) -> Vec<String> {
        match self {
            Term::Number(formula) => vec![formula],
            Term::List(items) => items,
        }
    }
}

fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = {
        text = text.trim_start();
        text.chars().next()
    } {
        let goes_on = |(at, letter): (usize, char)| {
            let is_exponent =
                first.is_ascii_digit() && "+-".contains(letter) && text[..at].ends_with(['e', 'E']);
            letter.is_alphanumeric() || "_.".contains(letter) || is_exponent
        };
        let word = text.char_indices().find(|&letter| !goes_on(letter)).map_or(text.len(), |(at, _)| at);
        let is_pair = ["**", "//", "==", "!=", "<=", ">="].iter().any(|pair| text.starts_with(pair));
        let token;
        (token, text) = text.split_at(word.max(first.len_utf8() + usize::from(is_pair)));
        tokens.push(token);
    }
    tokens
}

impl<'a> Parser<'a> {
    /// It is empty at the end.
    fn peek(&self) -> &'a str {
        self.tokens.first().copied().unwrap_or_default()
    }

    fn next(&mut self) -> &'a str {
        self.tokens.split_off_first().copied().unwrap_or_default()
    }

    fn accept(&mut self, token: &str) -> bool {
        self.peek() == token && self.next() == token
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(unexpected(self.peek())) }
    }

    fn expression(&mut self) -> Result<Term> {
        let then = self.nested(0)?;
        if !self.accept("if") {
            return Ok(then);
        }
        let condition = self.nested(0)?.number()?;
        self.expect("else")?;
        self.depth += 1;
        Ok(Term::Number(format!(
            "(if {condition} then {} else {})",
            then.number()?,
            self.expression()?.number()?
        )))
    }

    fn nested(&mut self, level: usize) -> Result<Term> {
        if self.depth > MAX_DEPTH {
            return Err("the nesting is too deep".into());
        }
        self.depth += 1;
        let term = self.operation(level);
        self.depth -= 1;
        term
    }

    /// Counts what it holds against the limit.
    fn made(&mut self, term: Term) -> Result<Term> {
        let items = term.clone().items();
        self.written += items.iter().map(String::len).sum::<usize>();
        if items.len() > MAX_ITEMS || self.written > MAX_BYTES {
            Err("there are too many values".into())
        } else {
            Ok(term)
        }
    }

    fn operation(&mut self, level: usize) -> Result<Term> {
        let Some(operators) = LEVELS.get(level) else { return self.power() };
        if operators.is_empty() && self.accept("not") {
            return Ok(Term::Number(format!("(!{})", self.nested(level)?.number()?)));
        }
        let (mut left, mut compared) = (self.operation(level + 1)?, None);
        while operators.contains(&self.peek()) {
            let (operator, right) = (self.next(), self.operation(level + 1)?);
            // In `a < b < c`, the second comparison is of `b`.
            left = match compared.take() {
                Some(middle) => binary(left, "and", binary(middle, operator, right.clone())?)?,
                None => binary(left, operator, right.clone())?,
            };
            (left, compared) = (self.made(left)?, operators.contains(&"==").then_some(right));
        }
        Ok(left)
    }

    fn power(&mut self) -> Result<Term> {
        if self.accept("-") {
            return Ok(Term::Number(format!("(-{})", self.nested(LEVELS.len())?.number()?)));
        }
        let mut base = self.atom()?;
        if self.accept("[") {
            let at = self.scope.evaluated(&self.expression()?.number()?)?;
            base = Term::Number(
                base.items()
                    .get(at as usize)
                    .filter(|_| at >= 0.0)
                    .ok_or("an index is out of range")?
                    .clone(),
            );
            self.expect("]")?;
        }
        let term = if self.accept("**") { binary(base, "**", self.nested(LEVELS.len())?)? } else { base };
        self.made(term)
    }

    fn atom(&mut self) -> Result<Term> {
        let token = self.next();
        Ok(match token {
            "(" => match self.items(")")? {
                items if items.len() == 1 => items[0].clone(),
                items => Term::List(numbers(items)?),
            },
            "[" => self.list("]")?,
            "'" | "\"" => {
                let word = self.next();
                self.expect(token).map(|()| Term::Number(word.into()))?
            }
            "True" | "true" => Term::Number("1".into()),
            "False" | "false" => Term::Number("0".into()),
            "ProblemSize" => Term::List(self.scope.problem_size.clone()),
            _ if token.parse::<f64>().is_ok() => Term::Number(token.into()),
            _ if self.accept("(") => self.call(token)?,
            _ if self.scope.parameters.contains_key(token) && self.bound.is_empty() => {
                Term::Number(token.into())
            }
            _ => Term::Number(
                self.bound.iter().rfind(|(name, _)| *name == token).ok_or(unexpected(token))?.1.clone(),
            ),
        })
    }

    fn items(&mut self, close: &str) -> Result<Vec<Term>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(self.expression()?);
            if self.peek() != close {
                self.expect(",")?;
            }
        }
        Ok(items)
    }

    /// Plain items, or a comprehension, which is translated again for each value of its variable.
    fn list(&mut self, close: &str) -> Result<Term> {
        let (body, mut depth) = (self.tokens, 0);
        let is_own_end = |token: &&str| {
            depth += i32::from(["(", "["].contains(token)) - i32::from([")", "]"].contains(token));
            depth < 0 || (depth == 0 && *token == "for")
        };
        let Some(at) = body.iter().position(is_own_end).filter(|&at| body[at] == "for") else {
            return numbers(self.items(close)?).map(Term::List);
        };
        self.tokens = &body[at + 1..];
        let name = self.next();
        self.expect("in")?;
        let (values, rest, mut items) = (self.nested(0)?.items(), self.tokens, Vec::new());
        for value in values {
            self.bound.push((name, value));
            self.tokens = body;
            let item = self.expression()?.number()?;
            self.tokens = rest;
            if !self.accept("if") || self.scope.evaluated(&self.nested(0)?.number()?)? != 0.0 {
                items.push(item);
            }
            self.bound.pop();
        }
        self.expect(close).map(|()| Term::List(items))
    }

    fn call(&mut self, name: &str) -> Result<Term> {
        let (name, mut arguments) = (name.rsplit('.').next().unwrap_or(name), self.items(")")?);
        // Of a parameter alone, these are of all its values.
        if let ("min" | "max" | "list", [only]) = (name, &arguments[..]) {
            let items = only.clone().items();
            let values = self
                .scope
                .parameters
                .get(items.first().map_or("", String::as_str))
                .filter(|_| items.len() == 1);
            arguments = values.unwrap_or(&items).iter().cloned().map(Term::Number).collect();
        }
        let arguments = numbers(arguments)?;
        Ok(match (name, &arguments[..]) {
            ("list", _) => Term::List(arguments),
            ("range", [_] | [_, _] | [_, _, _]) => {
                let mut bounds =
                    arguments.iter().map(|own| self.scope.evaluated(own)).collect::<Result<Vec<_>>>()?;
                bounds.splice(..0, (bounds.len() == 1).then_some(0.0));
                let (start, step) = (bounds[0], bounds.get(2).copied().unwrap_or(1.0));
                let count = (((bounds[1] - start) / step).ceil() as usize).min(MAX_ITEMS + 1);
                Term::List((0..count).map(|at| format!("({})", start + at as f64 * step)).collect())
            }
            ("min" | "max", [first, rest @ ..]) => Term::Number(
                rest.iter()
                    .try_fold(first.clone(), |so_far, next| {
                        let both = format!("{name}({so_far}, {next})");
                        Some(self.scope.evaluated(&both).map_or(both, |number| number.to_string()))
                            .filter(|own| own.len() < MAX_ITEMS)
                    })
                    .ok_or("there are too many values")?,
            ),
            ("abs" | "floor" | "sqrt", [x]) => Term::Number(format!("{name}({x})")),
            ("int", [x]) => Term::Number(format!("(if {x} < 0 then -floor(-{x}) else floor({x}))")),
            ("ceil", [x]) => Term::Number(format!("(-floor(-{x}))")),
            ("pow", [x, y]) => Term::Number(format!("pow({x}, {y})")),
            _ => {
                return Err(format!(
                    "the function `{name}` is not supported with {} arguments",
                    arguments.len()
                ));
            }
        })
    }
}

fn binary(left: Term, operator: &str, right: Term) -> Result<Term> {
    Ok(Term::Number(match (left, operator, right) {
        (Term::List(left), "+", Term::List(right)) => return Ok(Term::List([left, right].concat())),
        (Term::Number(left), "in", Term::List(items)) if left.len() < MAX_ITEMS => {
            format!(
                "({})",
                items.iter().fold("0".to_string(), |any, item| any + &format!(" || {left} == {item}"))
            )
        }
        (left, _, right) => {
            let (left, right) = (left.number()?, right.number()?);
            match operator {
                "or" => format!("({left} || {right})"),
                "and" => format!("({left} && {right})"),
                "/" => format!("ratio({left}, {right})"),
                "//" => format!("floor({left} / {right})"),
                "**" => format!("pow({left}, {right})"),
                _ => format!("({left} {operator} {right})"),
            }
        }
    }))
}

fn numbers(terms: Vec<Term>) -> Result<Vec<String>> {
    terms.into_iter().map(Term::number).collect()
}

fn unexpected(token: &str) -> String {
    if token.is_empty() {
        "something is missing at the end".into()
    } else {
        format!("`{token}` is not understood")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope() -> Scope {
        let parameters = [("x".into(), vec!["3".into(), "15".into()]), ("one".into(), vec!["7".into()])];
        Scope { parameters: parameters.into(), problem_size: vec!["100".into(), "40".into()] }
    }

    #[test]
    fn expressions_have_the_values_that_python_gives_them() {
        for (python, values) in [
            ("[1, 2,] + list(range(32, 96+1, 32))", "1 2 32 64 96"),
            ("[2**i for i in range(0, 6) if i != 2]", "1 2 8 16 32"),
            ("[32 * i if i else 16 for i in range(3)]", "16 32 64"),
            ("range(4, -3, -3)", "4 1 -2"),
            ("['float', \"float4\"]", "float float4"),
            (
                "[7 / 2, -7 // 2, -7 % 3, -2**2, 2**-1, 1e-3, int(-1.5), math.ceil(one / 2)]",
                "3.5 -4 2 -4 0.5 0.001 -1 4",
            ),
            ("[3 > 2 > 1, 1 < 3 < 2, not 1 == 2, 0 or 1 and 0, one in (1, 7), True]", "1 0 1 0 1 1"),
            ("(ProblemSize[0] + max(x) - 1) * min(ProblemSize[1], 2)", "228"),
        ] {
            assert_eq!(scope().list(&python.into()).unwrap().join(" "), values, "{python}");
        }
    }

    #[test]
    fn what_is_not_arithmetic_or_is_too_large_is_refused() {
        for (python, cause) in [
            ("__import__('os')", "`__import__` is not supported"),
            ("y + 1", "`y` is not understood"),
            ("[1, 2", "missing"),
            ("range(10**12)", "too many"),
            ("[max([max([k for k in range(4000)]) for j in range(4000)]) for i in range(4000)]", "too many"),
            (&"(".repeat(10_000), "too deep"),
            (&"-".repeat(10_000), "too deep"),
        ] {
            let message = scope().list(&python.into()).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}

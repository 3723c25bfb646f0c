//! Parses tokens into a syntax tree, by recursive descent.

use super::error::{Place, Result, did_you_mean, fail};
use super::lexer::{Token, TokenKind};
use super::syntax::{Ast, AstKind, Declaration, Identifier, InfixOp, Reduction, Subscript, VarBinding};
use super::{DType, ReduceOp, Role, limits};

pub fn statements(tokens: &[Token]) -> Result<Vec<Declaration>> {
    let mut parser = Parser { tokens, next: 0, nesting: 0 };
    let mut statements = Vec::new();
    while parser.next < tokens.len() {
        if parser.peek(0).kind != TokenKind::End {
            statements.extend(parser.statement()?);
        }
        if parser.peek(0).kind != TokenKind::End {
            return parser.expected("the end of the line");
        }
        parser.next += 1;
    }
    Ok(statements)
}

/// A line of expressions, separated by commas.
pub fn expressions(tokens: &[Token]) -> Result<Vec<Ast>> {
    let mut parser = Parser { tokens, next: 0, nesting: 0 };
    let expressions = parser.separated(Parser::expression)?;
    if parser.peek(0).kind == TokenKind::End {
        Ok(expressions)
    } else {
        parser.expected("the end of the line")
    }
}

struct Parser<'t, 'a> {
    tokens: &'t [Token<'a>],
    next: usize,
    /// How many operands are being parsed, one inside another.
    nesting: usize,
}

impl<'t, 'a> Parser<'t, 'a> {
    fn statement(&mut self) -> Result<Vec<Declaration>> {
        // The opening words are not reserved: `weight[i < N] = ...` defines a tensor.
        if self.peek(1).text == "[" {
            return Ok(vec![self.computed(Role::Temporary)?]);
        }
        let word = self.advance();
        match word.text {
            "size" => self.separated(Self::size),
            "input" => self.separated(|parser| parser.given(Role::Input)),
            "weight" => self.separated(|parser| parser.given(Role::Weight)),
            "output" => Ok(vec![self.computed(Role::Output)?]),
            "past" => Ok(vec![Declaration::Past(self.binding()?)]),
            "state" => Ok(vec![self.computed(Role::State)?]),
            other => {
                let words = ["size", "input", "weight", "output", "past", "state"];
                let hint = match word.kind {
                    TokenKind::Name => did_you_mean(other, words.into_iter()),
                    _ => "; a statement runs on to the next line only while a bracket is open".into(),
                };
                let starts = "`size`, `input`, `weight`, `output` or a definition such as `T[i < N] = ...`";
                fail(&word.place, format!("expected {starts}, found {word}{hint}"))
            }
        }
    }

    fn size(&mut self) -> Result<Declaration> {
        let name = self.name("the name of a size")?;
        self.expect("=")?;
        let value = self.expression()?;
        let end = self.accept("..=").then(|| self.expression()).transpose()?;
        Ok(Declaration::Size { name, value, end })
    }

    fn given(&mut self, role: Role) -> Result<Declaration> {
        let name = self.name("the name of a tensor")?;
        let shape = self.list("[", "]", Self::expression)?;
        let dtype = self.dtype()?;
        let range = self.accept("in").then(|| self.range()).transpose()?;
        Ok(Declaration::Given { role, name, shape, dtype, range })
    }

    fn range(&mut self) -> Result<[Ast; 2]> {
        let least = self.expression()?;
        self.expect("..=")?;
        Ok([least, self.expression()?])
    }

    fn computed(&mut self, role: Role) -> Result<Declaration> {
        let name = self.name("the name of a tensor")?;
        let axes = self.list("[", "]", Self::binding)?;
        let dtype = self.dtype()?;
        self.expect("=")?;
        Ok(Declaration::Computed { role, name, axes, dtype, body: self.expression()? })
    }

    fn dtype(&mut self) -> Result<DType> {
        if !self.accept(":") {
            return Ok(DType::F32);
        }
        let Some(dtype) = DType::named(self.peek(0).text) else {
            return self
                .expected("a type (`f32`, `f16`, `i32`, `u32`, `i16`, `i8`, `u8`, `i4`, `u4` or `bool`)");
        };
        self.advance();
        Ok(dtype)
    }

    fn binding(&mut self) -> Result<VarBinding> {
        let name = self.name("a variable and its bound, such as `i < N`")?;
        if !self.accept("<") {
            return self.expected(&format!("`<` and a bound, as in `{} < N`", name.text));
        }
        Ok(VarBinding { name, bound: self.expression()? })
    }

    fn expression(&mut self) -> Result<Ast> {
        self.operators_above(0)
    }

    fn operators_above(&mut self, precedence: u8) -> Result<Ast> {
        let start = self.peek(0).place.start;
        let mut left = self.operand()?;
        while let Some(operator) = self.operator().filter(|operator| operator.precedence() > precedence) {
            self.advance();
            let right = self.operators_above(operator.precedence())?;
            if let (InfixOp::Compare(_), Some(InfixOp::Compare(_))) = (operator, self.operator()) {
                return fail(&self.peek(0).place, "comparisons do not chain; join them with `&&`");
            }
            left = self.node(start, AstKind::Infix(operator, Box::new([left, right])))?;
        }
        Ok(left)
    }

    fn operator(&self) -> Option<InfixOp> {
        InfixOp::from_symbol(self.peek(0).text)
    }

    fn operand(&mut self) -> Result<Ast> {
        let place = &self.peek(0).place;
        self.nesting += 1;
        check_nesting(self.nesting, place)?;
        let mut node = if self.accept("(") {
            let inner = self.expression()?;
            self.expect(")")?;
            inner
        } else {
            let kind = self.primary()?;
            self.node(place.start, kind)?
        };
        if self.peek(0).text == "??" {
            node = self.with_fallback(node)?;
        }
        self.nesting -= 1;
        Ok(node)
    }

    fn with_fallback(&mut self, read: Ast) -> Result<Ast> {
        let marker = self.advance();
        let AstKind::Read(access @ Subscript { fallback: None, .. }) = read.kind else {
            return fail(&marker.place, "`??` must directly follow a read, as in `X[i - 1] ?? 0`");
        };
        let fallback = Some(Box::new(self.operand()?));
        self.node(read.place.start, AstKind::Read(Subscript { fallback, ..access }))
    }

    fn primary(&mut self) -> Result<AstKind> {
        match (self.peek(0).kind, self.peek(1).text) {
            (TokenKind::Number(literal), _) => {
                self.advance();
                Ok(AstKind::Number(literal))
            }
            (TokenKind::Name, "(") => {
                Ok(AstKind::Call(self.identifier(), self.list("(", ")", Self::expression)?))
            }
            (TokenKind::Name, "[") => self.reduction_or_read(),
            (TokenKind::Name, _) => Ok(AstKind::Name(self.identifier().text)),
            _ if self.accept("-") => Ok(AstKind::Negate(Box::new(self.operand()?))),
            _ if self.accept("!") => Ok(AstKind::Not(Box::new(self.operand()?))),
            _ if self.accept("if") => self.conditional(),
            _ => self.expected("an expression"),
        }
    }

    fn conditional(&mut self) -> Result<AstKind> {
        let condition = self.expression()?;
        self.expect("then")?;
        let chosen = self.expression()?;
        self.expect("else")?;
        Ok(AstKind::If(Box::new([condition, chosen, self.expression()?])))
    }

    /// No index is a comparison, so `sum[k <` opens a reduction even if a tensor is named `sum`.
    fn reduction_or_read(&mut self) -> Result<AstKind> {
        let name = self.identifier();
        let op = match (&*name.text, self.peek(2).text) {
            ("sum", "<") => ReduceOp::Sum,
            ("max", "<") => ReduceOp::Max,
            ("min", "<") => ReduceOp::Min,
            ("argmax", "<") => return self.ranking(name, ReduceOp::Max),
            ("argmin", "<") => return self.ranking(name, ReduceOp::Min),
            _ => return self.read(name),
        };
        self.expect("[")?;
        let mut bindings = vec![self.binding()?];
        while self.accept(",") && self.peek(0).text != "]" {
            bindings.push(self.binding()?);
        }
        let filter = self.accept("if").then(|| self.expression()).transpose()?;
        if !self.accept("]") {
            return self.expected("`,` or `]`");
        }
        self.expect("(")?;
        let term = self.expression()?;
        self.expect(")")?;
        Ok(AstKind::Reduce(Box::new(Reduction { op, bindings, filter, term })))
    }

    fn ranking(&mut self, name: Identifier, op: ReduceOp) -> Result<AstKind> {
        let (bindings, mut arguments) =
            (self.list("[", "]", Self::binding)?, self.list("(", ")", Self::expression)?);
        if arguments.len() == 1 {
            arguments.push(self.node(name.place.start, AstKind::Number(0.into()))?);
        }
        match (<[_; 1]>::try_from(bindings), arguments.try_into()) {
            (Ok([binding]), Ok(arguments)) => Ok(AstKind::Rank(op, Box::new(binding), Box::new(arguments))),
            _ => fail(
                &name.place,
                format!(
                    "{name} takes one variable, a value and perhaps a rank, as in `{}[k < K](X[k], 2)`",
                    name.text
                ),
            ),
        }
    }

    fn read(&mut self, tensor: Identifier) -> Result<AstKind> {
        let indices = self.list("[", "]", Self::expression)?;
        if self.peek(0).text == "(" {
            let message = "a reduction is `sum`, `max` or `min` with a bound on each variable, \
                           as in `sum[k < K](...)`";
            return fail(&tensor.place, message);
        }
        Ok(AstKind::Read(Subscript { tensor, operand: None, indices, fallback: None }))
    }

    /// A node that runs from `start` to the last token taken.
    fn node(&self, start: usize, kind: AstKind) -> Result<Ast> {
        let last = &self.tokens[self.next - 1].place;
        let depth = kind.depth();
        check_nesting(depth, last)?;
        Ok(Ast { kind, place: start..last.end, depth })
    }

    fn list<T>(&mut self, open: &str, close: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(item(self)?);
            if !self.accept(",") && self.peek(0).text != close {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
        Ok(items)
    }

    fn separated<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.accept(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn name(&mut self, what: &str) -> Result<Identifier> {
        if self.peek(0).kind == TokenKind::Name { Ok(self.identifier()) } else { self.expected(what) }
    }

    fn identifier(&mut self) -> Identifier {
        let token = self.advance();
        Identifier { text: token.text.into(), place: token.place.clone() }
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.accept(symbol) { Ok(()) } else { self.expected(&format!("`{symbol}`")) }
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        fail(&self.peek(0).place, format!("expected {what}, found {}", self.peek(0)))
    }

    fn accept(&mut self, symbol: &str) -> bool {
        let found = self.peek(0).text == symbol;
        self.next += usize::from(found);
        found
    }

    fn advance(&mut self) -> &'t Token<'a> {
        let token = self.peek(0);
        self.next += 1;
        token
    }

    fn peek(&self, ahead: usize) -> &'t Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }
}

pub fn check_nesting(depth: usize, place: &Place) -> Result<()> {
    if depth <= limits::NESTING {
        return Ok(());
    }
    let message = format!(
        "this expression is nested deeper than the limit of {} (each operator of a chain such as \
         `a + b + c` is a level)",
        limits::NESTING
    );
    fail(place, message)
}

//! Splits text into tokens.

use std::fmt;

use super::error::{Place, Result, fail};
use super::limits;

/// Longer ones come before their prefixes.
const SYMBOLS: [&str; 28] = [
    "..=", "??", "&&", "||", "<<", ">>", "&", "|", "^", "<=", ">=", "==", "!=", "<", ">", "=", "!", "+", "-",
    "*", "/", "%", "(", ")", "[", "]", ",", ":",
];
const KEYWORDS: [&str; 3] = ["if", "then", "else"];

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    Name,
    Number(Literal),
    /// Punctuation or a keyword.
    Symbol,
    /// A line break outside all brackets, or the end of the text.
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            TokenKind::End => write!(f, "the end of the line"),
            _ => write!(f, "`{}`", self.text),
        }
    }
}

const LINE_BREAKS: [char; 2] = ['\n', '\r'];

/// The tokens of a text whose brackets match, from an offset on. The last is an [`TokenKind::End`].
pub fn tokenize(text: &str, start: usize) -> Result<Vec<Token<'_>>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut open_brackets = Vec::new();
    // Just after the last token, so that an error there is shown beside what it follows.
    let end = |tokens: &[Token]| {
        let at = tokens.last().map_or(start, |last| last.place.end);
        Token { kind: TokenKind::End, text: "", place: at..at }
    };
    let mut at = start;
    while let Some(first) = text[at..].chars().next() {
        if first == '#' {
            at += text[at..].find(LINE_BREAKS).unwrap_or(text.len() - at);
        } else if first.is_whitespace() {
            if LINE_BREAKS.contains(&first) && open_brackets.is_empty() {
                tokens.push(end(&tokens));
            }
            at += first.len_utf8();
        } else {
            let token = token_at(text, at, first)?;
            match_brackets(&mut open_brackets, &token)?;
            at = token.place.end;
            tokens.push(token);
        }
    }
    if let Some(bracket) = open_brackets.pop() {
        return fail(&bracket.place, format!("this {bracket} is never closed"));
    }
    tokens.push(end(&tokens));
    Ok(tokens)
}

fn token_at(text: &str, start: usize, first: char) -> Result<Token<'_>> {
    let rest = &text[start..];
    let token = |kind, length| Token { kind, text: &rest[..length], place: start..start + length };
    if rest.starts_with("..") && !rest.starts_with("..=") {
        return fail(&(start..start + 2), "a range includes its end, and is written `1..=512`");
    }
    if first.is_ascii_digit() || first == '.' && !rest.starts_with("..") {
        let text = &rest[..number_length(rest)];
        match Literal::parse(text) {
            Some(literal) => Ok(token(TokenKind::Number(literal), text.len())),
            None => fail(&(start..start + text.len()), format!("`{text}` is not a number")),
        }
    } else if is_in_word(first) {
        let length = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
        let kind = if KEYWORDS.contains(&&rest[..length]) { TokenKind::Symbol } else { TokenKind::Name };
        let word = token(kind, length);
        if length > limits::NAME_LENGTH {
            let limit = limits::NAME_LENGTH;
            return fail(&word.place, format!("this name is longer than the limit of {limit} characters"));
        }
        Ok(word)
    } else if let Some(symbol) = SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol)) {
        Ok(token(TokenKind::Symbol, symbol.len()))
    } else {
        let hint = match first {
            '~' => "; the bits of `x` are inverted by `x ^ -1`",
            ';' => "; a statement ends with its line",
            '?' => "; a fallback is written `??`",
            _ if !first.is_ascii() => "; only comments may go beyond ASCII",
            _ => "",
        };
        let shown =
            if first.is_ascii_graphic() { first.to_string() } else { first.escape_debug().to_string() };
        let message = format!("unexpected character `{shown}`{hint}");
        fail(&(start..start + first.len_utf8()), message)
    }
}

/// A numeric literal in each type that it may be taken as. Its place in an expression decides which is used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Literal {
    /// `None` if it is written as a float.
    pub integer: Option<i64>,
    pub single: f32,
    pub double: f64,
}

impl From<i64> for Literal {
    fn from(number: i64) -> Literal {
        Literal { integer: Some(number), single: number as f32, double: number as f64 }
    }
}

impl Literal {
    fn parse(text: &str) -> Option<Literal> {
        match (whole_number(text), text.parse(), text.parse()) {
            (integer, Ok(single), Ok(double)) => Some(Literal { integer, single, double }),
            (hexadecimal, ..) => hexadecimal.map(Literal::from),
        }
    }
}

/// The value of decimal digits, or of hexadecimal ones after `0x`. It saturates.
fn whole_number(text: &str) -> Option<i64> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    let is_whole = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    is_whole.then(|| i64::from_str_radix(digits, radix).unwrap_or(i64::MAX))
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Takes in trailing letters too, so that `2x` is one bad number and not two tokens.
fn number_length(text: &str) -> usize {
    let is_exponent_sign =
        |at: usize, c| matches!(c, '+' | '-') && text[..at].ends_with(['e', 'E']) && !text.starts_with("0x");
    text.char_indices()
        .find(|&(at, c)| {
            !(is_in_word(c) || c == '.' && !text[at..].starts_with("..") || is_exponent_sign(at, c))
        })
        .map_or(text.len(), |(at, _)| at)
}

fn match_brackets<'a>(open: &mut Vec<Token<'a>>, token: &Token<'a>) -> Result<()> {
    match token.text {
        "(" | "[" => open.push(token.clone()),
        ")" | "]" => match open.pop() {
            Some(opener) if (opener.text == "(") == (token.text == ")") => {}
            Some(opener) => {
                return fail(&token.place, format!("this {token} meets a {opener} that is still open"));
            }
            None => return fail(&token.place, format!("this {token} closes nothing")),
        },
        _ => {}
    }
    Ok(())
}

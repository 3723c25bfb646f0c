//! Just enough of WGSL, C and CUDA to find declarations. Judging the source is its compiler's job.

use crate::space::Value;
use crate::workload::error::Place;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Wgsl,
    C,
    Cuda,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    /// A word, a number, a quoted text or one other character.
    pub text: &'a str,
    pub place: Place,
    /// The brackets of any kind that are open around it. A bracket is outside itself.
    pub depth: usize,
    pub starts_line: bool,
}

impl Language {
    pub fn of(text: &str) -> Language {
        tokens(text).0
    }

    /// As `--device` spells the one that runs it.
    pub fn device(self) -> &'static str {
        match self {
            Language::Wgsl => "webgpu",
            Language::C => "cpu",
            Language::Cuda => "cuda",
        }
    }
}

impl Token<'_> {
    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| first.is_alphabetic() || first == '_')
    }
}

/// The language, which the source itself shows, and the tokens outside comments.
pub fn tokens(text: &str) -> (Language, Vec<Token<'_>>) {
    let tokens = split(text, false);
    let is_function = |three: &[Token]| three[0].text == "fn" && three[1].is_word() && three[2].text == "(";
    if tokens.windows(2).any(|two| two[0].text == "@" && two[1].text == "compute")
        || tokens.windows(3).any(is_function)
    {
        return (Language::Wgsl, split(text, true));
    }
    if tokens.iter().any(|token| token.text == "__global__") {
        return (Language::Cuda, tokens);
    }
    (Language::C, split_linkage(tokens).0)
}

/// With spaces in place of each `extern "C"`, which only C++ has.
pub fn without_linkage(text: &str) -> String {
    let mut plain = text.to_string();
    for Token { place, .. } in split_linkage(split(text, false)).1 {
        plain.replace_range(place.clone(), &" ".repeat(place.len()));
    }
    plain
}

/// The tokens as they would be without `extern "C"` and its braces, and then those.
fn split_linkage(tokens: Vec<Token>) -> (Vec<Token>, Vec<Token>) {
    let (mut kept, mut linkage, mut open) = (Vec::new(), Vec::new(), 0);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        if let Some(language) = tokens.next_if(|next| token.text == "extern" && next.text == "\"C\"") {
            let brace = tokens.next_if(|next| next.text == "{");
            open += usize::from(brace.is_some());
            linkage.extend([token, language].into_iter().chain(brace));
        } else if token.depth < open {
            open -= 1;
            linkage.push(token);
        } else {
            kept.push(Token { depth: token.depth - open, ..token });
        }
    }
    (kept, linkage)
}

fn split(text: &str, comments_nest: bool) -> Vec<Token<'_>> {
    let (mut tokens, mut at, mut depth, mut starts_line) = (Vec::new(), 0, 0usize, true);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (rest.find(['\n', '\r']).unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => (comment_length(rest, comments_nest), false),
            '"' | '\'' => (quoted_length(rest, first), true),
            _ if first.is_alphanumeric() || first == '_' || rest.strip_prefix('.').is_some_and(is_number) => {
                (word_length(rest), true)
            }
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        if is_token {
            depth = depth.saturating_sub(usize::from(matches!(first, ')' | ']' | '}')));
            tokens.push(Token { text: &rest[..length], place: at..at + length, depth, starts_line });
            depth += usize::from(matches!(first, '(' | '[' | '{'));
        }
        starts_line = matches!(first, '\n' | '\r') || (starts_line && !is_token);
        at += length;
    }
    tokens
}

fn is_number(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}

fn word_length(text: &str) -> usize {
    let is_number = is_number(text.trim_start_matches('.'));
    let goes_on = |at: usize, letter: char| match letter {
        '.' => is_number,
        '+' | '-' => is_number && text[..at].ends_with(['e', 'E']) && !text.starts_with("0x"),
        _ => letter.is_alphanumeric() || letter == '_',
    };
    text.char_indices().find(|&(at, letter)| !goes_on(at, letter)).map_or(text.len(), |(at, _)| at)
}

fn quoted_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let ends = |letter: char| {
        let ends = !is_escaped && (letter == quote || letter == '\n');
        is_escaped = !is_escaped && letter == '\\';
        ends
    };
    text[1..].find(ends).map_or(text.len(), |at| at + 2)
}

fn comment_length(text: &str, nests: bool) -> usize {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 2, 1);
    while depth > 0 && at < bytes.len() {
        (depth, at) = match &bytes[at..] {
            [b'*', b'/', ..] => (depth - 1, at + 2),
            [b'/', b'*', ..] if nests => (depth + 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    at
}

/// What lies inside the bracket that the tokens begin with.
pub fn enclosed<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let Some((bracket, rest)) = tokens.split_first() else { return &[] };
    &rest[..rest.iter().position(|token| token.depth <= bracket.depth).unwrap_or(rest.len())]
}

/// The items of a list, whose commas are outside all brackets, angle brackets too.
pub fn items<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut angles = 0;
    let separates = |token: &Token| {
        angles += i32::from(token.text == "<") - i32::from(token.text == ">");
        token.text == "," && token.depth == tokens[0].depth && angles == 0
    };
    tokens.split(separates).filter(|item| !item.is_empty()).collect()
}

/// A number with its suffix, a truth, or a name such as `vec4<f32>`.
pub fn literal(text: &str) -> Option<(Value, &str)> {
    if let Some(hex) = text.strip_prefix("0x") {
        let digits = hex.trim_end_matches(['u', 'U', 'i', 'l', 'L']);
        return Some((Value::Number(i64::from_str_radix(digits, 16).ok()?), &hex[digits.len()..]));
    }
    if text.starts_with(|first: char| first.is_alphabetic() || first == '_') {
        let is_name = text.chars().all(|letter| letter.is_alphanumeric() || "_<>".contains(letter));
        return is_name.then(|| (text.parse().map_or_else(|_| Value::Choice(text.into()), Value::Flag), ""));
    }
    let digits = text.trim_end_matches(['u', 'U', 'i', 'l', 'L', 'f', 'F', 'h']);
    Some((Value::of(digits.parse().ok().filter(|number: &f64| number.is_finite())?), &text[digits.len()..]))
}

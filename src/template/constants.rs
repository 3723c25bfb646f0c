//! The constants of the source that a configuration sets.

use super::directives::{Directives, Tunable};
use super::scan::{Language, Token, literal};
use crate::space::{Decision, Point, Value};
use crate::workload::error::{Place, Result, did_you_mean, fail};

#[derive(Default)]
pub struct Constants {
    pub decisions: Vec<Decision>,
    /// The values in the source, or else the first that are listed.
    pub default: Point,
    /// For each decision, whether the source leaves its value to the compiler or the pipeline.
    pub are_open: Vec<bool>,
    /// What each value of each decision is in a formula.
    pub numbers: Vec<Vec<f64>>,
    /// In the order of the source.
    edits: Vec<(Place, Edit)>,
}

enum Edit {
    /// The text for each value of a decision.
    Tuned(usize, Vec<String>),
    Fixed(String),
}

/// A constant's value where the source declares it.
struct Site<'a> {
    place: Place,
    text: &'a str,
    value: Value,
    suffix: &'a str,
}

impl Constants {
    pub fn find(language: Language, tokens: &[Token], directives: &Directives) -> Result<Constants> {
        let mut constants = Constants::default();
        for Tunable { name: place, values } in &directives.tunables {
            let (name, text) = (directives.at(place), directives.text);
            let Some(first) = values.first() else { return fail(place, "a tuned name needs a value") };
            match Site::of_tuned(language, tokens, directives, place)? {
                Some(site) => {
                    let is_open = is_guarded(tokens, name);
                    let default = if is_open && !values.contains(&site.value) { first } else { &site.value };
                    let edit = (site.place.clone(), &|value: &Value| site.spell(value));
                    constants.add((name, values), (default, is_open), edit, directives);
                }
                None => {
                    let hint = did_you_mean(name, tokens.iter().map(|token| token.text));
                    if values.len() > 1 && text.matches(name).count() == 1 && !hint.is_empty() {
                        return fail(place, format!("nothing uses `{name}`{hint}"));
                    }
                    let (at, definition) = definition(language, tokens, name, text.len());
                    constants.add((name, values), (first, true), (at..at, &definition), directives);
                }
            }
        }
        if constants.edits.iter().any(|(place, _)| place.end == 0) {
            constants.edits.push((0..0, Edit::Fixed("#line 1\n".into())));
        }
        // A source that repeats a size follows its override.
        for ((name, value), &written) in directives.sizes.iter().zip(&directives.written_sizes) {
            let sites = declarations(language, tokens, name)
                .into_iter()
                .filter_map(|tokens| Site::of(directives.text, tokens));
            let edit = |site: Site| (site.place.clone(), Edit::Fixed(site.spell(&Value::Number(*value))));
            constants.edits.extend(sites.filter(|site| site.value == Value::Number(written)).map(edit));
        }
        constants.edits.sort_by_cached_key(|(place, _)| place.start);
        Ok(constants)
    }

    fn add(
        &mut self,
        (name, values): (&str, &[Value]),
        (default, is_open): (&Value, bool),
        (place, spell): (Place, &impl Fn(&Value) -> String),
        directives: &Directives,
    ) {
        let mut values = [values, std::slice::from_ref(default)].concat();
        values.sort_by(Value::order);
        values.dedup();
        self.default.0.push(values.partition_point(|value| value.order(default).is_lt()) as u16);
        self.are_open.push(is_open);
        self.numbers.push(values.iter().map(|value| directives.number(value)).collect());
        self.edits.push((place, Edit::Tuned(self.decisions.len(), values.iter().map(spell).collect())));
        self.decisions.push(Decision { name: name.into(), values });
    }

    /// The values of a formula's variables.
    pub fn variables(&self, point: &Point) -> Vec<f64> {
        self.numbers.iter().zip(&point.0).map(|(numbers, &at)| numbers[usize::from(at)]).collect()
    }

    /// Every line keeps its number, so a compiler's message points into the user's own file.
    pub fn write(&self, source: &str, point: &Point) -> String {
        let (mut written, mut done) = (String::new(), 0);
        for (place, edit) in &self.edits {
            written += &source[done..place.start];
            written += match edit {
                Edit::Tuned(decision, texts) => &texts[usize::from(point.0[*decision])],
                Edit::Fixed(text) => text,
            };
            done = place.end;
        }
        written + &source[done..]
    }
}

impl<'a> Site<'a> {
    /// The one declaration of the tuned name at a place, unless it is left open.
    fn of_tuned(
        language: Language,
        tokens: &[Token],
        directives: &Directives<'a>,
        place: &Place,
    ) -> Result<Option<Site<'a>>> {
        let name = directives.at(place);
        let example = match language {
            Language::Wgsl => format!("const {name} = 4;"),
            Language::C | Language::Cuda => format!("#define {name} 4"),
        };
        let (place, message) = match declarations(language, tokens, name)[..] {
            [] => return Ok(None),
            [value] if Site::of(directives.text, value).is_some() => {
                return Ok(Site::of(directives.text, value));
            }
            _ if is_guarded(tokens, name) => return Ok(None),
            [_, second, ..] => {
                (&second[0].place, format!("`{name}` is declared twice, so it cannot be tuned"))
            }
            [value] => {
                (&value[0].place, format!("`{name}` is tuned, so it needs a plain value, as in `{example}`"))
            }
        };
        fail(place, message)
    }

    /// The site of a literal, which may be in brackets or converted, as in `u32(4)`.
    fn of(source: &'a str, mut initialiser: &[Token]) -> Option<Site<'a>> {
        let open = initialiser.iter().take(2).position(|token| token.text == "(");
        if let Some(open) = open.filter(|_| initialiser.last().is_some_and(|token| token.text == ")")) {
            initialiser = &initialiser[open + 1..initialiser.len() - 1];
        }
        let place = initialiser.first()?.place.start..initialiser.last()?.place.end;
        let text = &source[place.clone()];
        literal(text).map(|(value, suffix)| Site { place, text, value, suffix })
    }

    /// Another value, with the same type as this one.
    fn spell(&self, value: &Value) -> String {
        let is_real = !self.text.starts_with("0x")
            && (self.text.contains(['.', 'e', 'E']) || self.suffix.contains(['f', 'h']));
        match value {
            _ if *value == self.value => self.text.into(),
            Value::Number(whole) if is_real && self.value.number().is_some() => {
                format!("{whole}.0{}", self.suffix)
            }
            Value::Number(_) | Value::Real(_) => format!("{value}{}", self.suffix),
            Value::Flag(_) | Value::Choice(_) => value.to_string(),
        }
    }
}

/// Whether C declares it only if the compiler has not.
fn is_guarded(tokens: &[Token], name: &str) -> bool {
    tokens.windows(2).any(|two| two[0].text == "ifndef" && two[1].text == name)
}

/// Where to give a value to a name that the source leaves open, and the text that does.
fn definition(
    language: Language,
    tokens: &[Token],
    name: &str,
    end: usize,
) -> (usize, impl Fn(&Value) -> String) {
    let after = |word| tokens.windows(2).position(|two| two[0].text == word && two[1].text == name);
    let semicolon = after("override").and_then(|at| tokens[at..].iter().find(|token| token.text == ";"));
    let (is_wgsl, is_override, is_in_pragma) =
        (language == Language::Wgsl, semicolon.is_some(), after("unroll").is_some());
    let spell = move |value: &Value| match value {
        _ if is_wgsl && is_override => format!(" = {value}"),
        Value::Choice(_) if is_wgsl => format!("\nalias {name} = {value};"),
        _ if is_wgsl => format!("\nconst {name} = {value};"),
        // A pragma does not expand macros.
        _ if is_in_pragma => format!("enum {{ {name} = {value} }};\n"),
        Value::Flag(flag) => format!("#define {name} {}\n", u8::from(*flag)),
        _ => format!("#define {name} {value}\n"),
    };
    (if is_wgsl { semicolon.map_or(end, |token| token.place.start) } else { 0 }, spell)
}

/// What each declaration of a constant sets it to. Those outside all functions hide any others.
pub fn declarations<'t, 'a>(language: Language, tokens: &'t [Token<'a>], name: &str) -> Vec<&'t [Token<'a>]> {
    let initialiser = |at: usize| {
        let (before, after) = (&tokens[..at], &tokens[at + 1..]);
        let is_after = |words: &[&str]| before.last().is_some_and(|token| words.contains(&token.text));
        let value = match language {
            Language::Wgsl if is_after(&["const", "override", "alias"]) => {
                let equals = after.iter().position(|token| ["=", ";"].contains(&token.text))?;
                (after[equals].text == "=").then(|| &after[equals + 1..])?
            }
            Language::Wgsl => return None,
            _ if is_after(&["define"]) => {
                return Some(&after[..after.iter().take_while(|token| !token.starts_line).count()]);
            }
            _ => {
                let is_set = after.first()?.text == "=" && after.get(1)?.text != "=";
                let mut statement =
                    before.iter().rev().take_while(|token| ![";", "}", ")"].contains(&token.text));
                (is_set
                    && statement.any(|token| ["const", "constexpr", "enum", "using"].contains(&token.text)))
                .then(|| &after[1..])?
            }
        };
        let depth = tokens[at].depth;
        let ends =
            |token: &Token| token.depth < depth || (token.depth == depth && [";", ","].contains(&token.text));
        Some(&value[..value.iter().position(ends).unwrap_or(value.len())])
    };
    let uses = (0..tokens.len()).filter(|&at| tokens[at].text == name);
    let mut found: Vec<_> = uses
        .filter_map(|at| Some((tokens[at].depth, initialiser(at).filter(|value| !value.is_empty())?)))
        .collect();
    let outermost = found.iter().map(|(depth, _)| *depth).min();
    found.retain(|(depth, _)| outermost != Some(0) || *depth == 0);
    found.into_iter().map(|(_, value)| value).collect()
}

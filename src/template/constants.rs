//! The constants of the source that a configuration sets.

use super::directives::{Directives, Tunable};
use super::scan::{Language, Token, literal};
use crate::space::{Decision, Point, Value};
use crate::workload::error::{Place, Result, fail};

#[derive(Default)]
pub struct Constants {
    pub decisions: Vec<Decision>,
    /// The values in the source.
    pub default: Point,
    /// What each value of each decision is in a formula.
    pub numbers: Vec<Vec<f64>>,
    /// In the order of the source.
    edits: Vec<(Place, Edit)>,
}

enum Edit {
    /// The text for each value of a decision.
    Tuned(usize, Vec<String>),
    Size(String),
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
            let name = directives.at(place);
            constants.add(name, values, Site::of_tuned(language, tokens, directives, place)?, directives);
        }
        // A source that repeats a size follows its override.
        for ((name, value), &written) in directives.sizes.iter().zip(&directives.written_sizes) {
            let sites = declarations(language, tokens, name)
                .into_iter()
                .filter_map(|tokens| Site::of(directives.text, tokens));
            let edit = |site: Site| (site.place.clone(), Edit::Size(site.spell(&Value::Number(*value))));
            constants.edits.extend(sites.filter(|site| site.value == Value::Number(written)).map(edit));
        }
        constants.edits.sort_by_cached_key(|(place, _)| place.start);
        Ok(constants)
    }

    fn add(&mut self, name: &str, values: &[Value], site: Site, directives: &Directives) {
        let mut values = [values, std::slice::from_ref(&site.value)].concat();
        values.sort_by(Value::order);
        values.dedup();
        self.default.0.push(values.partition_point(|value| value.order(&site.value).is_lt()) as u16);
        self.numbers.push(values.iter().map(|value| directives.number(value)).collect());
        let texts = values.iter().map(|value| site.spell(value)).collect();
        self.edits.push((site.place, Edit::Tuned(self.decisions.len(), texts)));
        self.decisions.push(Decision { name: name.into(), values });
    }

    /// The values of a formula's variables.
    pub fn variables(&self, point: &Point) -> Vec<f64> {
        self.numbers.iter().zip(&point.0).map(|(numbers, &at)| numbers[usize::from(at)]).collect()
    }

    /// Every line stays where it was, so a compiler's message points into the user's own file.
    pub fn write(&self, source: &str, point: &Point) -> String {
        let (mut written, mut done) = (String::new(), 0);
        for (place, edit) in &self.edits {
            written += &source[done..place.start];
            written += match edit {
                Edit::Tuned(decision, texts) => &texts[usize::from(point.0[*decision])],
                Edit::Size(text) => text,
            };
            done = place.end;
        }
        written + &source[done..]
    }
}

impl<'a> Site<'a> {
    /// The one declaration of the tuned name at a place.
    fn of_tuned(
        language: Language,
        tokens: &[Token],
        directives: &Directives<'a>,
        place: &Place,
    ) -> Result<Site<'a>> {
        let name = directives.at(place);
        let example = match language {
            Language::Wgsl => format!("const {name} = 4;"),
            Language::C | Language::Cuda => format!("#define {name} 4"),
        };
        let (place, message) = match declarations(language, tokens, name)[..] {
            [] => (place, format!("the source gives `{name}` no value; declare it, as in `{example}`")),
            [_, second, ..] => {
                (&second[0].place, format!("`{name}` is declared twice, so it cannot be tuned"))
            }
            [value] => match Site::of(directives.text, value) {
                Some(site) => return Ok(site),
                None => (
                    &value[0].place,
                    format!("`{name}` is tuned, so it needs a plain value, as in `{example}`"),
                ),
            },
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

//! The `//!` lines, and the names that they define.

use super::scan::literal;
use crate::space::Value;
use crate::workload::error::{Mistake, Place, Result, did_you_mean, fail};
use crate::workload::{Division, Formula};

const VERSION: f64 = 1.0;
const WORDS: [&str; 14] = [
    "version",
    "size",
    "tune",
    "require",
    "buffer",
    "scratch",
    "sampler",
    "entry",
    "dispatch",
    "block",
    "shared",
    "reference",
    "expect",
    "tolerance",
];
const MAX_LINES: usize = 512;
const MAX_VALUES: usize = 4096;
/// In a formula a word is a number that nothing else will be.
const FIRST_WORD: f64 = -1e15;

pub struct Line {
    pub word: Place,
    /// Without a comment at its end.
    pub rest: Place,
}

pub struct Tunable {
    pub name: Place,
    pub values: Vec<Value>,
}

pub struct Directives<'a> {
    pub text: &'a str,
    lines: Vec<Line>,
    pub sizes: Vec<(String, i64)>,
    /// What the sizes would be with no override.
    pub written_sizes: Vec<i64>,
    pub tunables: Vec<Tunable>,
    /// What formulas may use.
    names: Vec<(String, Formula)>,
}

pub fn lines(text: &str) -> impl Iterator<Item = Line> {
    text.split(['\n', '\r']).filter_map(move |line| {
        let content = line.trim_start().strip_prefix("//!")?;
        let is_comment = |&at: &usize| content[..at].matches('"').count().is_multiple_of(2);
        let comments =
            ["//", "#"].map(|mark| content.match_indices(mark).map(|(at, _)| at).take(8).find(is_comment));
        let content = content[..comments.into_iter().flatten().min().unwrap_or(content.len())].trim();
        let (word, rest) = content.split_at(content.find(char::is_whitespace).unwrap_or(content.len()));
        (!word.is_empty())
            .then(|| Line { word: place_of(text, word), rest: place_of(text, rest.trim_start()) })
    })
}

/// Where a slice of the text lies in it.
pub fn place_of(text: &str, slice: &str) -> Place {
    let start = slice.as_ptr().addr() - text.as_ptr().addr();
    start..start + slice.len()
}

impl<'a> Directives<'a> {
    pub fn read(text: &'a str, overrides: &[(String, i64)]) -> Result<Directives<'a>> {
        let lines: Vec<_> = lines(text).collect();
        if let Some(Line { word, .. }) = lines.get(MAX_LINES) {
            return fail(word, format!("a template has at most {MAX_LINES} `//!` lines"));
        }
        let truths =
            [("false", 0.0), ("true", 1.0)].map(|(name, value)| (name.into(), Formula::Constant(value)));
        let (sizes, written_sizes, tunables) = (Vec::new(), Vec::new(), Vec::new());
        let mut directives =
            Directives { text, lines, sizes, written_sizes, tunables, names: truths.to_vec() };
        directives.check_words()?;
        directives.define_sizes(&[])?;
        directives.written_sizes = directives.sizes.drain(..).map(|(_, value)| value).collect();
        directives.names.truncate(truths.len());
        directives.define_sizes(overrides)?;
        for place in directives.places("tune") {
            directives.define_tunable(&place)?;
        }
        if directives.tunables.is_empty() {
            return fail_template(
                "the template tunes nothing; add a line such as `//! tune WG = 32, 64, 128`",
            );
        }
        Ok(directives)
    }

    pub fn lines(&self, word: &str) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| self.text[line.word.clone()] == *word)
    }

    /// What follows the word, on each line that has it.
    pub fn places(&self, word: &str) -> Vec<Place> {
        self.lines(word).map(|line| line.rest.clone()).collect()
    }

    pub fn single(&self, word: &str) -> Result<Option<Place>> {
        match &self.places(word)[..] {
            [_, second, ..] => fail(second, format!("a template has only one `{word}` line")),
            places => Ok(places.first().cloned()),
        }
    }

    pub fn at(&self, place: &Place) -> &'a str {
        &self.text[place.clone()]
    }

    pub fn formulas(&self, place: &Place, division: Division) -> Result<Vec<Formula>> {
        Formula::list(self.text, place, &self.names, division)
    }

    pub fn formula(&self, place: &Place, division: Division) -> Result<Formula> {
        match &self.formulas(place, division)?[..] {
            [formula] => Ok(formula.clone()),
            _ => fail(place, "expected one expression, and found several"),
        }
    }

    pub fn constant(&self, place: &Place, division: Division) -> Result<f64> {
        let formula = self.formula(place, division)?;
        if formula.last_variable().is_some() {
            let message = "this must be the same in every configuration, so it cannot use a tuned name";
            return fail(place, message);
        }
        formula.value(&[]).map_or_else(|| fail(place, "this divides by zero, or is too large"), Ok)
    }

    /// The two sides of `NAME = ...`.
    pub fn definition(&self, place: &Place) -> Result<(Place, Place)> {
        let is_name = |name: &str| {
            name.starts_with(|first: char| !first.is_numeric())
                && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
        };
        match self.at(place).split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
            Some((name, value)) if is_name(name) && !value.is_empty() => {
                Ok((place_of(self.text, name), place_of(self.text, value)))
            }
            _ => fail(place, "expected a name, `=` and its value"),
        }
    }

    /// The items of a list, whose commas are outside all brackets and quotes.
    pub fn items(&self, place: &Place) -> Vec<Place> {
        let (mut depth, mut is_quoted) = (0, false);
        let separates = |letter: char| {
            is_quoted ^= letter == '"';
            depth +=
                i32::from(!is_quoted) * (i32::from("([".contains(letter)) - i32::from(")]".contains(letter)));
            letter == ',' && depth == 0 && !is_quoted
        };
        let items = self.at(place).split(separates).map(str::trim).filter(|item| !item.is_empty());
        items.map(|item| place_of(self.text, item)).collect()
    }

    /// The ends of `A..B`, which is short of B, or of `A..=B`, and whether it is the second.
    pub fn range(&self, place: &Place, division: Division) -> Result<Option<(f64, f64, bool)>> {
        let Some((low, high)) = self.at(place).split_once("..") else { return Ok(None) };
        let end = |end| self.constant(&place_of(self.text, end), division);
        let is_closed = high.starts_with('=');
        match (end(low)?, end(&high[usize::from(is_closed)..])?) {
            (low, high) if low < high || (is_closed && low == high) => Ok(Some((low, high, is_closed))),
            _ => fail(place, "this range is empty: `A..B` stops short of B, and `A..=B` includes it"),
        }
    }

    /// What a value is in a formula.
    pub fn number(&self, value: &Value) -> f64 {
        let word = || self.names.iter().find(|(name, _)| *name == value.to_string())?.1.value(&[]);
        value.number().or_else(word).unwrap_or(FIRST_WORD)
    }

    fn check_words(&self) -> Result<()> {
        if let Some(place) = self.single("version")?.filter(|place| self.at(place).parse() != Ok(VERSION)) {
            return fail(&place, format!("this Stormdrop reads templates of version {VERSION}; upgrade it"));
        }
        let Some(Line { word, .. }) = self.lines.iter().find(|line| !WORDS.contains(&self.at(&line.word)))
        else {
            return Ok(());
        };
        let hint = did_you_mean(&self.at(word).chars().take(20).collect::<String>(), WORDS.into_iter());
        fail(word, format!("a `//!` line starts with one of {}{hint}", WORDS.join(", ")))
    }

    fn define_sizes(&mut self, overrides: &[(String, i64)]) -> Result<()> {
        for item in self.places("size").iter().flat_map(|place| self.items(place)).collect::<Vec<_>>() {
            let (name, place) = self.definition(&item)?;
            let value = match overrides.iter().rfind(|(overridden, _)| overridden == self.at(&name)) {
                Some(&(_, value)) => value as f64,
                None => self.constant(&place, Division::Floors)?,
            };
            if value.fract() != 0.0 {
                return fail(&place, format!("a size is a whole number, and this is {value}"));
            }
            self.define(&name, Formula::Constant(value))?;
            self.sizes.push((self.at(&name).into(), value as i64));
        }
        let known: Vec<_> = self.sizes.iter().map(|(name, _)| name.as_str()).collect();
        let Some((name, _)) = overrides.iter().find(|(name, _)| !known.contains(&name.as_str())) else {
            return Ok(());
        };
        fail_template(format!(
            "there is no size `{name}` to override: the template has [{}]",
            known.join(", ")
        ))
    }

    fn define_tunable(&mut self, place: &Place) -> Result<()> {
        let (name, list) = self.definition(place)?;
        let mut values = Vec::new();
        for item in self.items(&list) {
            values.extend(self.values(&item)?);
            if values.len() > MAX_VALUES {
                return fail(&item, format!("a tuned name has at most {MAX_VALUES} values"));
            }
        }
        self.define(&name, Formula::Variable(self.tunables.len()))?;
        self.tunables.push(Tunable { name, values });
        Ok(())
    }

    fn values(&mut self, item: &Place) -> Result<Vec<Value>> {
        if let Some((low, high, is_closed)) = self.range(item, Division::Floors)? {
            let end = (high as i64).saturating_add(is_closed.into());
            return Ok((low as i64..end).take(MAX_VALUES + 1).map(Value::Number).collect());
        }
        let is_size = self.sizes.iter().any(|(name, _)| name == self.at(item));
        let value = match literal(self.at(item)).filter(|_| !is_size) {
            Some((value, _)) => value,
            None => Value::of(self.constant(item, Division::Floors)?),
        };
        if let Value::Choice(word) = &value
            && self.names.iter().all(|(name, _)| name != word)
        {
            self.names.push((word.clone(), Formula::Constant(FIRST_WORD + self.names.len() as f64)));
        }
        Ok(vec![value])
    }

    fn define(&mut self, name: &Place, formula: Formula) -> Result<()> {
        if self.names.iter().any(|(known, _)| known == self.at(name)) {
            return fail(name, format!("`{}` is already defined", self.at(name)));
        }
        if self.names.len() > MAX_LINES {
            return fail(name, format!("a template defines at most {MAX_LINES} names"));
        }
        self.names.push((self.at(name).into(), formula));
        Ok(())
    }
}

/// For a fault of the template as a whole.
pub fn fail_template<T>(message: impl Into<String>) -> Result<T> {
    Err(Mistake { message: message.into(), place: None })
}

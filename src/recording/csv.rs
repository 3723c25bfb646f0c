//! A recording as CSV: a column for each parameter, then the time, and perhaps its samples.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use csv::{ReaderBuilder, StringRecord, Trim};

use super::cells::{self, Decimal, folded};
use super::{Table, Timing};
use crate::record::FailureKind;
use crate::space::Parameters;

/// Titles and notes may take up this many rows before the header.
const PREAMBLE: usize = 50;

/// What a column's name says that it holds. Times have the seconds of their unit.
#[derive(Clone, Copy, PartialEq)]
enum Column {
    Time(f64),
    /// A list with no unit has the time's.
    Samples(Option<f64>),
    Failure,
    RowNumber,
    Ignored,
    Other,
}

impl Column {
    fn is_timing(&self) -> bool {
        matches!(self, Column::Time(_) | Column::Samples(_))
    }

    fn named(name: &str) -> Column {
        let name = folded(name);
        let unit_after = |stems: &[&str]| stems.iter().find_map(|stem| cells::unit(name.strip_prefix(stem)?));
        let lists = ["samples", "times", "runtimes"];
        match (name.as_str(), unit_after(&lists), unit_after(&["time", "runtime", "duration"])) {
            ("samples" | "times" | "runtimes", ..) => Column::Samples(None),
            ("seconds", ..) => Column::Time(1.0),
            (_, _, Some(unit)) => Column::Time(unit),
            (_, Some(unit), _) => Column::Samples(Some(unit)),
            ("failure" | "error" | "invalidity", ..) => Column::Failure,
            ("id" | "index" | "trial", ..) => Column::RowNumber,
            ("" | "timestamp" | "gflops" | "unnamed0", ..) => Column::Ignored,
            _ => Column::Other,
        }
    }

    /// `time_s` folds to `times`, so its unit is looked for first.
    fn of(name: &str) -> Column {
        let words: Vec<_> =
            name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        match words[..] {
            [stem, "s" | "S"] if matches!(Column::named(stem), Column::Time(_)) => Column::Time(1.0),
            _ => Column::named(name),
        }
    }
}

struct Sheet {
    names: Vec<String>,
    columns: Vec<Column>,
    /// Each with its line.
    rows: Vec<(u64, StringRecord)>,
    delimiter: u8,
}

pub fn is_one(text: &str) -> bool {
    header(text).is_some()
}

pub fn read(text: &str) -> Result<Table, String> {
    let sheet = Sheet::read(text)?;
    let is_time = |column: &Column| matches!(column, Column::Time(_));
    let time = sheet.only("times", is_time)?;
    let samples = sheet.only("samples", |column| matches!(column, Column::Samples(_)))?;
    let failure = sheet.columns.iter().position(|column| *column == Column::Failure);
    let parameters = sheet.parameters(time.or(samples).expect("a header has one"))?;

    let numeric: Vec<_> = parameters.iter().copied().chain(time).collect();
    let cells =
        sheet.rows.iter().flat_map(|(line, row)| numeric.iter().map(move |&at| (*line, cell(row, at))));
    let decimal = Decimal::of(cells, (sheet.delimiter == b';').then_some(Decimal::Comma))?;
    let unit_of = |at: Option<usize>| match sheet.columns[at?] {
        Column::Time(unit) | Column::Samples(Some(unit)) => Some(unit),
        _ => None,
    };
    let unit = unit_of(time).or(unit_of(samples)).unwrap_or(1e-3);
    let sample_scale = unit_of(samples).map_or(1.0, |own| own / unit);

    let outcome = |row: &StringRecord| -> Result<Option<Result<Timing, FailureKind>>, String> {
        let [written, why] = [time, failure].map(|at| at.map_or("", |at| cell(row, at)));
        let mean = decimal.number(written);
        let is_unit = !folded(written).is_empty() && cells::unit(&folded(written)).is_some();
        if mean.is_none() && (is_unit || written.contains(char::is_numeric)) {
            return Err(format!("the time `{written}` is not a plain number; a unit belongs in the header"));
        }
        let mut samples = sheet.samples(row, samples, mean.is_some() || time.is_none())?;
        samples.iter_mut().for_each(|sample| *sample *= sample_scale);
        let failure = || cells::failure(if why.is_empty() { written } else { why }).map(Err);
        Ok(Timing::new(mean, samples, unit)?.map(Ok).or_else(failure))
    };
    let mut table = Table::default();
    for (line, row) in &sheet.rows {
        let value = |&at: &usize| Some((sheet.names[at].clone(), decimal.value(cell(row, at))?));
        let outcome = outcome(row).map_err(|cause| format!("line {line}: {cause}"))?;
        table.rows.extend(
            outcome.map(|outcome| (Parameters::from_iter(parameters.iter().filter_map(value)), outcome)),
        );
    }
    Ok(table)
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // With rows of any length and text that is already decoded, nothing can fail.
    builder.from_reader(text.as_bytes()).into_records().flatten()
}

/// The delimiter and the position of the header: the widest row that names a time beside something else.
fn header(text: &str) -> Option<(u8, usize)> {
    let is_header = |(_, row): &(usize, StringRecord)| {
        let columns: Vec<_> = row.iter().map(Column::of).collect();
        columns.contains(&Column::Other) && columns.iter().any(Column::is_timing)
    };
    let found = |delimiter| {
        let rows = records(text, delimiter).take(PREAMBLE).enumerate().filter(is_header);
        rows.map(move |(at, row)| {
            (Reverse(row.iter().filter(|cell| !cell.is_empty()).count()), at, delimiter)
        })
    };
    b",;\t|".iter().copied().flat_map(found).min().map(|(_, at, delimiter)| (delimiter, at))
}

fn cell(row: &StringRecord, at: usize) -> &str {
    row.get(at).unwrap_or_default()
}

impl Sheet {
    fn read(text: &str) -> Result<Sheet, String> {
        let (delimiter, at) = header(text)
            .ok_or("no header row was found: it names each parameter, and a time column such as `time_ms`")?;
        let mut records = records(text, delimiter).skip(at);
        let head = records.next().expect("it was just found");
        let columns: Vec<_> = head.iter().map(Column::of).collect();
        let least = columns.iter().position(Column::is_timing).unwrap_or(0);
        // A list in the last column may have been written without quotes.
        let has_open_end = delimiter == b';' && matches!(columns.last(), Some(Column::Samples(_)));
        let mut rows = Vec::new();
        for row in records.filter(|row| *row != head && row.iter().any(|cell| !cell.is_empty())) {
            let line = row.position().map_or(0, |position| position.line());
            let (cells, wanted) = (row.len(), head.len());
            if cells < least.max(2) || (row.iter().skip(wanted).any(|cell| !cell.is_empty()) && !has_open_end)
            {
                return Err(format!("line {line} has {cells} cells, and the header has {wanted}"));
            }
            if ["total", "totals", "sum", "average", "subtotal", "grandtotal"].contains(&&*folded(&row[0]))
                && row.iter().take(least).skip(1).all(str::is_empty)
                && rows.iter().all(|(_, row): &(_, StringRecord)| Decimal::Point.number(&row[0]).is_some())
            {
                return Err(format!(
                    "line {line} is a summary (`{}`), and no configuration; remove it",
                    &row[0]
                ));
            }
            rows.push((line, row));
        }
        let names = head.iter().map(|name| cells::unmarked(name).into()).collect();
        let mut sheet = Sheet { names, columns, rows, delimiter };
        sheet.columns = (0..head.len()).map(|at| sheet.borne_out(at)).collect();
        Ok(sheet)
    }

    /// A parameter may be called `index` or `samples`, and then its cells show that it is one.
    fn borne_out(&self, at: usize) -> Column {
        let has_time = self.columns.iter().any(|column| matches!(column, Column::Time(_)));
        match self.columns[at] {
            Column::RowNumber if self.values(at).len() < self.rows.len() => Column::Other,
            Column::Samples(None)
                if has_time && self.values(at).iter().all(|cell| cell.parse::<u32>().is_ok()) =>
            {
                Column::Other
            }
            column => column,
        }
    }

    fn values(&self, at: usize) -> BTreeSet<&str> {
        self.rows.iter().map(|(_, row)| cell(row, at)).collect()
    }

    fn only(&self, what: &str, is_one: impl Fn(&Column) -> bool) -> Result<Option<usize>, String> {
        let mut found = (0..self.columns.len()).filter(|&at| is_one(&self.columns[at]));
        match (found.next(), found.next()) {
            (Some(a), Some(b)) => {
                Err(format!("both `{}` and `{}` name {what}; rename one", self.names[a], self.names[b]))
            }
            (first, _) => Ok(first),
        }
    }

    /// The columns before the time. Those after it are other measurements or notes, unless the rows
    /// cannot be told apart without them.
    fn parameters(&self, time: usize) -> Result<Vec<usize>, String> {
        let (mut parameters, mut later): (Vec<_>, Vec<_>) = (0..self.columns.len())
            .filter(|&at| self.columns[at] == Column::Other)
            .partition(|&at| at < time);
        let key = |(_, row): &'_ (_, StringRecord)| {
            Vec::from_iter(parameters.iter().map(|&at| cell(row, at).to_owned()))
        };
        if self.rows.iter().map(key).collect::<BTreeSet<_>>().len() < self.rows.len() {
            // A measurement has nearly as many values as there are rows.
            later.retain(|&at| {
                let values = self.values(at);
                values.len() * 2 <= self.rows.len() || values.iter().all(|cell| !cell.contains(['.', ',']))
            });
            parameters.extend(later);
        }
        let mut seen = BTreeSet::new();
        match parameters.iter().find(|&&at| !seen.insert(&self.names[at])) {
            Some(&twice) => Err(format!("two columns are named `{}`", self.names[twice])),
            None => Ok(parameters),
        }
    }

    fn samples(
        &self,
        row: &StringRecord,
        column: Option<usize>,
        has_worked: bool,
    ) -> Result<Vec<f64>, String> {
        let Some(at) = column.filter(|_| has_worked) else { return Ok(Vec::new()) };
        let cells = row.iter().skip(at).take(if at + 1 == self.columns.len() { row.len() } else { 1 });
        Ok(cells.map(cells::samples).collect::<Result<Vec<_>, _>>()?.concat())
    }
}

//! What is wrong with a workload's text, and where.

use std::ops::Range;

use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[error("{}{message}", span.as_ref().map(|at| format!("{}:{}: ", at.line, at.column)).unwrap_or_default())]
pub struct Error {
    pub message: String,
    /// Absent where the cause is not in the text, as with an override of an unknown size.
    pub span: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Span {
    /// From one.
    pub line: usize,
    /// From one, in characters.
    pub column: usize,
    /// The offset in UTF-16 code units, which is how JavaScript indexes text.
    pub start: usize,
    /// Exclusive, in the same units.
    pub end: usize,
    #[serde(skip)]
    bytes: Range<usize>,
}

impl Error {
    /// The message over the source line that it is about, for a terminal.
    pub fn render(&self, file_name: &str, text: &str) -> String {
        let label = self.span.iter().map(|span| Label::primary((), span.bytes.clone()));
        let diagnostic = Diagnostic::error().with_message(&self.message).with_labels_iter(label);
        term::emit_into_string(&term::Config::default(), &SimpleFile::new(file_name, text), &diagnostic)
            .unwrap_or_else(|_| format!("error: {file_name}:{self}\n"))
    }
}

//! The `.drop` language: tensor expressions, their parser, and the reference interpreter.

mod array;
mod buckets;
pub mod build;
pub(crate) mod error;
mod examples;
mod expected;
mod expr;
mod extent;
mod formula;
mod index;
mod interpreter;
mod length;
mod lexer;
pub mod limits;
mod ops;
mod parser;
mod point;
mod print;
mod prover;
mod resolve;
mod rewrite;
mod selection;
mod size;
mod state;
mod summation;
mod syntax;
mod tensor;
mod types;
mod walk;
mod window;

pub use array::Array;
pub use buckets::{Bucket, MAX_BUCKETS, buckets, extreme_lengths, typical_lengths};
pub use error::{Error, Span};
pub use examples::EXAMPLES;
pub use expected::ExpectedValue;
pub use expr::{Condition, Expr, Ranking, Read};
pub use extent::{Extent, describe_shape, infer_lengths};
pub use formula::{Division, Formula};
pub use index::{Atom, Gather, Index, Var, gcd};
pub use interpreter::Interpreter;
pub use length::{Bounds, LENGTHS, Length, product};
pub use ops::{BinaryOp, Comparison, ReduceOp, UnaryOp};
pub use point::{IndexEvaluator, Location};
pub use print::Names;
pub use rewrite::Rewrite;
pub use selection::{Limit, Scan, Selection};
pub use size::{Size, Sizes, context, narrowed, ranged};
pub use state::{State, in_sequence};
pub use tensor::{Definition, Role, Tensor, Workload};
pub use types::{Arithmetic, DType, Range, TensorId};
pub use walk::{Subexpr, TensorAccess};
pub use window::{Window, Within};

/// Parses and checks a workload. Each of `sizes` replaces the definition of the size it names.
pub fn parse(text: &str, sizes: &Sizes) -> Result<Workload, Error> {
    if text.len() > limits::TEXT_BYTES {
        let (length, limit) = (text.len(), limits::TEXT_BYTES);
        let message = format!("the workload is {length} bytes long; the limit is {limit}");
        return Err(Error { message, span: None });
    }
    let source = error::without_byte_order_mark(text);
    let workload = lexer::tokenize(source, 0)
        .and_then(|tokens| parser::statements(&tokens))
        .and_then(|statements| resolve::workload(source, &statements, sizes))
        .map_err(|mistake| mistake.locate(text))?;
    if ranged(&workload.sizes).count() == 0 {
        return Ok(workload);
    }
    let workload = Workload { ranged_text: Some(text.into()), ..workload };
    // Its kernels are checked against this one.
    workload.narrowed(&typical_lengths(&workload.sizes))?;
    Ok(workload)
}

impl Workload {
    /// The same, with the ranged sizes replaced in turn: by narrower ranges, or by lengths.
    pub fn narrowed(&self, sizes: &[impl Into<Size> + Copy]) -> Result<Workload, Error> {
        self.ranged_text
            .as_ref()
            .map_or_else(|| Ok(self.clone()), |text| parse(text, &narrowed(&self.sizes, sizes)))
    }
}

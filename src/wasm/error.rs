//! Errors as data, which crosses from the worker intact and becomes an `Error` on the page.

use std::fmt::Display;

use serde::Serialize;
use tsify::Tsify;

use crate::error::Error;
use crate::graph::{Dimension, MissingFiles, Model};
use crate::workload::{self, Span};

#[derive(Serialize, Tsify)]
#[tsify(missing_as_null)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum ApiError {
    Workload { message: String, span: Option<Span> },
    Model { message: String, needs: ModelNeeds },
    Option { message: String },
    Other { message: String },
}

/// What a model may lack, as far as it was read.
#[derive(Default, Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct ModelNeeds {
    pub dimensions: Vec<String>,
    /// The shapes of its inputs. A dynamic dimension is its name, and any other is null.
    #[tsify(type = "(string | null)[][]")]
    pub shapes: Vec<Vec<Option<String>>>,
    pub missing_files: Vec<String>,
    /// A context then stands for all its dimensions.
    pub is_decoder: bool,
}

impl ModelNeeds {
    pub fn of(model: &Model, missing: &MissingFiles) -> ModelNeeds {
        let name = |dimension: &Dimension| match dimension {
            Dimension::Named(name) => Some(name.clone()),
            Dimension::Fixed(_) => None,
        };
        let shapes = model.inputs.iter().map(|input| input.dimensions.iter().flatten().map(name).collect());
        ModelNeeds {
            dimensions: model.dynamic_dimensions().into_iter().map(String::from).collect(),
            shapes: shapes.collect(),
            missing_files: missing.0.clone(),
            is_decoder: model.is_decoder(),
        }
    }
}

impl ApiError {
    pub fn option(cause: impl Display) -> ApiError {
        ApiError::Option { message: cause.to_string() }
    }

    pub fn other(cause: impl Display) -> ApiError {
        ApiError::Other { message: cause.to_string() }
    }
}

impl From<workload::Error> for ApiError {
    fn from(workload::Error { message, span }: workload::Error) -> ApiError {
        ApiError::Workload { message, span }
    }
}

/// The errors of tuning, of devices and of agents all become a plain `Error`.
impl<E: Into<Error>> From<E> for ApiError {
    fn from(error: E) -> ApiError {
        let (Error::BadInput(message) | Error::Other(message)) = error.into();
        ApiError::Other { message }
    }
}

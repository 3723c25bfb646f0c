//! Errors as data, which crosses from the worker intact and becomes an `Error` on the page.

use std::fmt::Display;

use serde::Serialize;
use tsify::Tsify;
use wasm_bindgen::JsValue;

use crate::agent::ConnectError;
use crate::tuning;
use crate::workload::{self, Span};

#[derive(Serialize, Tsify)]
#[tsify(missing_as_null)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Fault {
    Workload { message: String, span: Option<Span> },
    Model { message: String, dimensions: Vec<String> },
    Option { message: String },
    Other { message: String },
}

impl Fault {
    pub fn option(cause: impl Display) -> Fault {
        Fault::Option { message: cause.to_string() }
    }

    pub fn other(cause: impl Display) -> Fault {
        Fault::Other { message: cause.to_string() }
    }
}

impl From<workload::Error> for Fault {
    fn from(workload::Error { message, span }: workload::Error) -> Fault {
        Fault::Workload { message, span }
    }
}

impl From<tuning::Error> for Fault {
    fn from(error: tuning::Error) -> Fault {
        Fault::other(error)
    }
}

impl From<ConnectError> for Fault {
    fn from(error: ConnectError) -> Fault {
        Fault::other(error)
    }
}

impl From<Fault> for JsValue {
    fn from(fault: Fault) -> JsValue {
        super::to_js(&fault)
    }
}

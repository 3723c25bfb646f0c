//! A tensor's values, as JavaScript gives them.

use serde::Deserialize;
use serde_bytes::ByteBuf;
use tsify::Tsify;

use crate::npy;
use crate::subject::{GivenShape, Port};
use crate::workload::{Array, DType};

const NPY_START: &[u8] = b"\x93NUMPY";

/// A typed array, which if it is of bytes may be a `.npy` file.
#[derive(Deserialize, Tsify)]
pub struct GivenArray {
    /// NumPy's name for its elements' type, as in `f4`.
    element: String,
    length: usize,
    #[tsify(type = "Uint8Array")]
    bytes: ByteBuf,
}

impl GivenArray {
    pub fn shape(&self) -> Option<GivenShape> {
        if self.is_file() {
            npy::shape(&self.bytes).map(GivenShape::Whole)
        } else {
            Some(GivenShape::Elements(self.length as i64))
        }
    }

    fn is_file(&self) -> bool {
        self.element == "u1" && self.bytes.starts_with(NPY_START)
    }

    /// A typed array is read as a file is, so that both are converted and refused alike.
    pub fn read(&self, port: Port) -> Result<Array, String> {
        let (Port { name, dtype, shape, .. }, needed) = (port, port.elements());
        let array = if self.is_file() {
            npy::tensor(&self.bytes, dtype, shape)
        } else if dtype.bits() == 4 && self.element == "u1" && self.length as u64 == port.bytes() {
            // Packed, as an export takes them.
            Ok(Array::from_start(dtype, &self.bytes, needed))
        } else if self.length == needed {
            // As in an export, a Uint16Array holds the bits of f16 values.
            let element = if (dtype, &*self.element) == (DType::F16, "u2") { "f2" } else { &self.element };
            let header = format!("{{'descr': '<{element}', 'fortran_order': False, 'shape': ({needed},)}}\n");
            let length = (header.len() as u16).to_le_bytes();
            let file = [NPY_START, &[1, 0], &length, header.as_bytes(), &self.bytes].concat();
            npy::tensor(&file, dtype, &[needed as i64])
        } else {
            Err(format!("its shape {shape:?} has {needed} elements, and not {}", self.length).into())
        };
        array.map_err(|cause| format!("cannot read `{name}`: {cause}"))
    }
}

//! The built-in workloads.

macro_rules! examples {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../examples/", $name, ".drop")))),*]
    };
}

/// The name and text of each file in `examples/`.
pub const EXAMPLES: [(&str, &str); 15] = examples![
    "matmul",
    "gemv",
    "dense_gelu",
    "conv3x3",
    "conv7x7_stem",
    "depthwise",
    "max_pool",
    "blur",
    "softmax",
    "layer_norm",
    "row_sum",
    "attention",
    "gemv_q4",
    "matmul_int8",
    "sharpen_u8",
];

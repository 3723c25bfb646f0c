//! The properties of lowering on a real NVIDIA GPU.

use crate::common::properties::{self, Subject};
use crate::native::rig::{self, WORKER};

fn assert_right(subject: &Subject) {
    rig::assert_right("cuda", WORKER, subject);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn on_real_cuda() {
    properties::random_workloads(&assert_right, 40);
    properties::examples_at_awkward_sizes(&assert_right, 24);
    properties::awkward_workloads(&assert_right);
    properties::convolutions(&assert_right, 10);
    properties::ranged_workloads(&assert_right, 16);
    properties::integers(&assert_right, 13);
    properties::selections(&assert_right, 16);
    properties::every_function(&assert_right);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_network_on_real_cuda() {
    crate::common::classifying::assert_tunes(&crate::common::sandbox::Sandbox::new(), "cuda");
}

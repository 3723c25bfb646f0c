//! The properties of lowering on a real NVIDIA GPU.

use crate::common::properties::{self, Subject};
use crate::common::sandbox::Sandbox;
use crate::common::{classifying, hard_values};
use crate::native::exports;
use crate::native::rig::{self, WORKER};

fn assert_right(subject: &Subject) {
    rig::assert_right("cuda", WORKER, subject);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn random_workloads() {
    properties::random_workloads(&assert_right, 40);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn examples_at_awkward_sizes() {
    properties::examples_at_awkward_sizes(&assert_right, 24);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn awkward_workloads() {
    properties::awkward_workloads(&assert_right);
    properties::convolutions(&assert_right, 10);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn ranged_sizes() {
    properties::ranged_workloads(&assert_right, 16);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn awkward_types_and_values() {
    properties::integers(&assert_right, properties::ALL);
    properties::every_function(&assert_right);
    hard_values::assert_right(&Sandbox::new(), "cuda");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn selections() {
    properties::selections(&assert_right, properties::ALL);
    properties::split_softmaxes(&assert_right);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_export_runs_from_the_command_line() {
    let sandbox = Sandbox::new();
    exports::tune_two(&sandbox, "cuda");
    exports::assert_run_is_right(&sandbox);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_network_runs_from_the_command_line() {
    classifying::assert_tunes(&Sandbox::new(), "cuda");
}

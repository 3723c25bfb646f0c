mod data;
mod metrics;
mod models;
mod online;

use rand::{RngExt, SeedableRng};

use super::data::{Device, Measurement, Series, Task};
use crate::space::Rng;

/// Each task on each device. Time rises with the first feature, and with the second's distance from a half.
fn invented(tasks: u32, devices: u32, records: usize) -> Vec<Series> {
    let mut rng = Rng::seed_from_u64(1);
    let series = |at: u32| {
        let (task, device) = (at / devices, at % devices);
        let record = |_| {
            let features: Vec<f32> = (0..3).map(|_| rng.random()).collect();
            let slowdown = 1.0 + 3.0 * features[0] + (features[1] - 0.5).abs();
            Measurement { seconds: Some(f64::from(slowdown) * f64::from(1 + at)), features }
        };
        let empty = Series::new(
            Task {
                id: format!("task {task}"),
                operator: "any".into(),
                operations: 10f64.powi(3 + task as i32),
            },
            Device { name: format!("device {device}"), num_cores: 1 + device, ..Device::default() },
            ["x", "y", "idle"].map(String::from).into(),
        );
        empty.with((0..records).map(record).collect())
    };
    (0..tasks * devices).map(series).collect()
}

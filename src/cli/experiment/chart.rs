//! An experiment as SVG: kernel speed and search speed against K, with a line for each model.

use super::report::{Entrant, Study, title};
use crate::cli::svg::{Axis, Pen, Plot, chart};

pub fn svg(studies: &[Study]) -> String {
    let plots = [
        plot(studies, "Kernel speed, over Ansor's", |entrant| entrant.kernel_speed),
        plot(studies, "Search speed, over Ansor's", |entrant| entrant.search_speed),
    ];
    chart(&title(studies), &plots, (0..).map(Pen::nth).zip(studies.iter().map(|study| study.model.clone())))
}

fn plot<'a>(studies: &[Study], name: &'a str, speed: fn(&Entrant) -> f64) -> Plot<'a> {
    let speeds =
        || studies.iter().flat_map(|study| &study.entrants).map(speed).filter(|speed| speed.is_finite());
    let (low, high) = (0.95 * speeds().fold(1.0, f64::min), 1.05 * speeds().fold(1.0, f64::max));
    let explores: Vec<_> = studies[0].entrants.iter().filter_map(|entrant| entrant.explore).collect();
    let across = Axis { name: "K, the storm's trials a task", low: -0.5, high: explores.len() as f64 - 0.5 };
    let mut plot = Plot::new(across, Axis { name, low, high }, 2);
    plot.rule(1.0, "#555");
    explores.iter().enumerate().for_each(|(at, &explore)| plot.mark(at as f64, explore as f64));
    for (pen, study) in (0..).map(Pen::nth).zip(studies) {
        let points = study.entrants[1..].iter().enumerate().map(|(at, entrant)| (at as f64, speed(entrant)));
        plot.line(pen, points.clone());
        points.for_each(|point| plot.dot(pen, point));
    }
    plot
}

//! Convergence curves as SVG: each strategy's mean over the seeds, in its 95% interval.

use super::Entrant;
use super::judge::Measure;
use super::report::Comparison;
use crate::cli::svg::{COLOURS, escaped, ticks};
use crate::search::statistics::Interval;

const DASHES: [&str; 3] = ["none", "7 3", "2 3"];
const LEFT: f64 = 64.0;
const RIGHT: f64 = 640.0;
const TOP: f64 = 48.0;
const BOTTOM: f64 = 400.0;
/// The points of a curve.
const STEPS: u32 = 200;

pub fn svg(comparison: &Comparison) -> String {
    let curves: Vec<_> = comparison.entrants.iter().map(curve).collect();
    let most = comparison.entrants.iter().map(|entrant| entrant.trials).max().unwrap_or(1).into();
    let means = || curves.iter().flatten().map(|(_, speed)| speed.mean);
    let (low, mut high) = (means().fold(1.0, f64::min), means().fold(1.0, f64::max));
    if comparison.measure == Measure::Default || low == high {
        high += 0.1 * (high - low).max(0.1);
    }
    let x = |trials: f64| LEFT + (RIGHT - LEFT) * trials / most;
    let y = |speed: f64| BOTTOM - (BOTTOM - TOP) * (speed.clamp(low, high) - low) / (high - low);

    let mut parts = Vec::new();
    for speed in ticks(low, high) {
        let (y, left) = (y(speed), LEFT - 8.0);
        parts.push(format!(r##"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="#ddd"/>"##));
        parts
            .push(format!(r#"<text x="{left}" y="{y:.1}" dy="4" text-anchor="end">{}</text>"#, speed as f32));
    }
    for trials in ticks(0.0, most).filter(|trials| trials.fract() == 0.0) {
        parts.push(format!(
            r#"<text x="{:.1}" y="{BOTTOM}" dy="20" text-anchor="middle">{trials}</text>"#,
            x(trials)
        ));
    }
    for (at, (entrant, curve)) in comparison.entrants.iter().zip(&curves).enumerate() {
        let edge = |side: f64| {
            curve.iter().map(move |(trials, Interval { mean, margin })| {
                format!("{:.1},{:.1} ", x((*trials).into()), y(mean + side * margin.unwrap_or(0.0)))
            })
        };
        let (band, line): (String, String) =
            (edge(1.0).chain(edge(-1.0).rev()).collect(), edge(0.0).collect());
        let (colour, dashes) = (COLOURS[at % COLOURS.len()], DASHES[at % DASHES.len()]);
        let stroke = format!(r#"fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}""#);
        let (left, level) = (RIGHT + 16.0, TOP + 22.0 * at as f64);
        parts.push(format!(r#"<polygon points="{band}" fill="{colour}" opacity="0.1"/>"#));
        parts.push(format!(r#"<polyline points="{line}" {stroke}/><path d="M{left} {level}h26" {stroke}/>"#));
        parts.push(format!(
            r#"<text x="{left}" y="{level}" dx="34" dy="4">{}, {}</text>"#,
            entrant.strategy, entrant.trials
        ));
    }
    let (title, middle) = (escaped(&comparison.title()), (LEFT + RIGHT) / 2.0);
    let caveat = if comparison.measure == Measure::Default { ", as each search saw it" } else { "" };
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 820 450" font-family="sans-serif" font-size="13" role="img">
<title>{title}</title>
<rect width="820" height="450" fill="#fff"/>
<text x="{LEFT}" y="24" font-weight="bold">{title}</text>
<text x="{middle}" y="442" text-anchor="middle">Trials</text>
<text transform="translate(18 224) rotate(-90)" text-anchor="middle">{}{caveat}</text>
{}
</svg>
"##,
        comparison.quantity(),
        parts.join("\n")
    )
}

fn curve(entrant: &Entrant) -> Vec<(u32, Interval)> {
    let at = |trials: u32| {
        let speed = |curve: &[(u32, f64)]| {
            curve.iter().rfind(|(from, _)| *from <= trials).map_or(0.0, |(_, speed)| *speed)
        };
        (trials, Interval::of(&Vec::from_iter(entrant.runs.iter().map(|run| speed(&run.curve)))))
    };
    (1..entrant.trials)
        .step_by(entrant.trials.div_ceil(STEPS) as usize)
        .chain([entrant.trials])
        .map(at)
        .collect()
}

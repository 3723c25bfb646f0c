//! An experiment as SVG: kernel speed and search speed against K, with a line for each model.

use super::report::{Entrant, Study, title};
use crate::cli::svg::{COLOURS, escaped, ticks};

const WIDTH: f64 = 300.0;
const TOP: f64 = 72.0;
const BOTTOM: f64 = 330.0;
const DASHES: [&str; 3] = ["none", "7 3", "2 3"];

pub fn svg(studies: &[Study]) -> String {
    let kernels = panel(studies, 60.0, "Kernel speed", |entrant| entrant.kernel_speed);
    let searches = panel(studies, 430.0, "Search speed", |entrant| entrant.search_speed);
    let key = |(at, study): (usize, &Study)| {
        let (level, model) = (TOP + 16.0 * at as f64, escaped(&study.model));
        format!(
            r#"<path d="M750 {level}h26" {}/><text x="784" y="{level}" dy="4">{model}</text>"#,
            stroke(at)
        )
    };
    let (keys, title) = (String::from_iter(studies.iter().enumerate().map(key)), escaped(&title(studies)));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 940 390" font-family="sans-serif" font-size="13" role="img">
<title>{title}</title>
<rect width="940" height="390" fill="#fff"/>
<text x="60" y="24" font-weight="bold">{title}</text>
{kernels}
{searches}
{keys}
</svg>
"##
    )
}

fn stroke(model: usize) -> String {
    let (colour, dashes) = (COLOURS[model % COLOURS.len()], DASHES[model / COLOURS.len() % DASHES.len()]);
    format!(r#"fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}""#)
}

fn panel(studies: &[Study], left: f64, name: &str, speed: fn(&Entrant) -> f64) -> String {
    let speeds =
        || studies.iter().flat_map(|study| &study.entrants).map(speed).filter(|speed| speed.is_finite());
    let (low, high) = (0.95 * speeds().fold(1.0, f64::min), 1.05 * speeds().fold(1.0, f64::max));
    let explores: Vec<_> = studies[0].entrants.iter().filter_map(|entrant| entrant.explore).collect();
    let x = |at: usize| left + WIDTH * (at as f64 + 0.5) / explores.len() as f64;
    let y = |speed: f64| BOTTOM - (BOTTOM - TOP) * (speed.min(high) - low) / (high - low);
    let rule =
        |speed: f64, colour| format!(r#"<path d="M{left} {:.1}h{WIDTH}" stroke="{colour}"/>"#, y(speed));

    let mut parts = vec![format!(r#"<text x="{left}" y="56">{name}, over Ansor's</text>"#)];
    for speed in ticks(low, high) {
        let label = format!(
            r#"<text x="{left}" y="{:.1}" dx="-8" dy="4" text-anchor="end">{}</text>"#,
            y(speed),
            speed as f32
        );
        parts.push(rule(speed, "#ddd") + &label);
    }
    parts.push(rule(1.0, "#555"));
    for (at, explore) in explores.iter().enumerate() {
        parts.push(format!(
            r#"<text x="{:.1}" y="{BOTTOM}" dy="20" text-anchor="middle">{explore}</text>"#,
            x(at)
        ));
    }
    parts.push(format!(
        r#"<text x="{}" y="376" text-anchor="middle">K, the storm's trials a task</text>"#,
        left + WIDTH / 2.0
    ));
    for (model, study) in studies.iter().enumerate() {
        let points = study.entrants[1..].iter().enumerate().map(|(at, entrant)| (x(at), y(speed(entrant))));
        let line: String = points.clone().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        parts.push(format!(r#"<polyline points="{line}" {}/>"#, stroke(model)));
        parts.extend(points.map(|(x, y)| {
            format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{}"/>"#, COLOURS[model % COLOURS.len()])
        }));
    }
    parts.join("\n")
}

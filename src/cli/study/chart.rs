//! Figure 2 as SVG: each model's RMSE by epoch, in the first fold of `within_task`.

use super::contest::Contest;
use crate::cli::svg::{COLOURS, ticks};
use crate::learn::data::Split;

const LEFT: f64 = 70.0;
const RIGHT: f64 = 600.0;
const TOP: f64 = 50.0;
const BOTTOM: f64 = 330.0;

pub fn svg(contests: &[Contest]) -> String {
    let contests = Vec::from_iter(contests.iter().filter(|contest| contest.split == Split::WithinTask));
    let curves = || contests.iter().flat_map(|contest| &contest.folds[0]).map(|showing| &showing.curve);
    let epochs = curves().map(Vec::len).fold(10, usize::max) as f64;
    let highest = curves().flatten().copied().fold(0.01, f64::max);
    let (x, y) = (
        |epoch: f64| LEFT + (RIGHT - LEFT) * epoch / epochs,
        |rmse: f64| BOTTOM - (BOTTOM - TOP) * rmse / highest,
    );

    let mut parts = Vec::from_iter(ticks(0.0, highest).map(|rmse| {
        let (level, width) = (y(rmse), RIGHT - LEFT);
        format!(
            r##"<path d="M{LEFT} {level:.1}h{width}" stroke="#ddd"/><text x="{LEFT}" y="{level:.1}" dx="-8" dy="4" text-anchor="end">{}</text>"##,
            rmse as f32
        )
    }));
    parts.extend(ticks(0.0, epochs).map(|epoch| {
        format!(r#"<text x="{:.1}" y="{BOTTOM}" dy="20" text-anchor="middle">{epoch}</text>"#, x(epoch))
    }));
    for (at, (contest, colour)) in contests.iter().zip(COLOURS).enumerate() {
        for (row, (showing, (data, dashes))) in
            (2 * at..).zip(contest.folds[0].iter().zip([("", "none"), (", pruned", "5 3")]))
        {
            let stroke =
                format!(r#"fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}""#);
            let points = (1..)
                .zip(&showing.curve)
                .map(|(epoch, &rmse)| format!("{:.1},{:.1} ", x(epoch.into()), y(rmse)));
            let (points, level, model) =
                (String::from_iter(points), TOP + 18.0 * row as f64, contest.model.name());
            parts.push(format!(
                r#"<polyline points="{points}" {stroke}/><path d="M620 {level}h26" {stroke}/><text x="654" y="{level}" dy="4">{model}{data}</text>"#
            ));
        }
    }
    let (parts, title) =
        (parts.join("\n"), "RMSE of the predicted speed, on records held back from training");
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 390" font-family="sans-serif" font-size="13" role="img">
<title>{title}</title>
<rect width="800" height="390" fill="#fff"/>
<text x="{LEFT}" y="24" font-weight="bold">{title}</text>
<text x="335" y="376" text-anchor="middle">Epoch</text>
{parts}
</svg>
"##
    )
}

//! What the command line's charts share.

/// Okabe and Ito's, which people with colour blindness tell apart.
pub const COLOURS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"];

/// About five round numbers.
pub fn ticks(low: f64, high: f64) -> impl Iterator<Item = f64> {
    let power = 10f64.powf(((high - low) / 8.0).log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|digit| digit * power)
        .into_iter()
        .find(|step| (high - low) / step <= 8.0)
        .unwrap_or(10.0 * power);
    ((low / step).ceil() as i64..=(high / step + 1e-9) as i64).map(move |count| count as f64 * step)
}

pub fn escaped(text: &str) -> String {
    text.replace(char::is_control, " ").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

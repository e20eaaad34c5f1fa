//! Draws the specific heat as an SVG picture.

use std::ops::Range;

pub const BETAS: Range<f64> = 0.3..0.6;
const HEIGHT: f64 = 3.0;
const COLOUR: &str = "#d1495b";

/// Points of `(beta, specific heat)` as a curve and as dots.
pub fn svg(exact: &[(f64, f64)], computed: &[(f64, f64)], chi: usize) -> String {
    let x = |beta: f64| 64.0 + 556.0 * (beta - BETAS.start) / (BETAS.end - BETAS.start);
    let y = |heat: f64| 330.0 - 310.0 * heat.min(HEIGHT) / HEIGHT;
    let text = |x: f64, y: f64, anchor, text: &str| {
        format!(r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{text}</text>"#)
    };
    let dot =
        |x: f64, y: f64| format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5" fill="{COLOUR}"/>"#);
    let line = |path: String, colour| {
        format!(r#"<path d="M{path}" fill="none" stroke="{colour}" stroke-width="1.3"/>"#)
    };
    let mut parts = vec![
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 380""##.to_owned(),
        r##"  font-family="sans-serif" font-size="14" fill="#222">"##.to_owned(),
        "<title>Specific heat of the square-lattice Ising model</title>".to_owned(),
        r#"<rect width="640" height="380" fill="white"/>"#.to_owned(),
    ];
    for tick in 0..=6 {
        let share = f64::from(tick) / 6.0;
        let (beta, heat) = (BETAS.start + share * (BETAS.end - BETAS.start), share * HEIGHT);
        parts.push(line(format!("64 {:.0}H620", y(heat)), "#e4e4e4"));
        parts.push(text(56.0, y(heat) + 5.0, "end", &format!("{heat:.1}")));
        parts.push(text(x(beta), 350.0, "middle", &format!("{beta:.2}")));
    }
    let curve = exact.iter().map(|&(beta, heat)| format!("{:.1} {:.1} ", x(beta), y(heat)));
    parts.push(line(curve.collect(), "#222"));
    parts.extend(computed.iter().map(|&(beta, heat)| dot(x(beta), y(heat))));
    parts.extend([
        text(342.0, 372.0, "middle", "inverse temperature β"),
        format!(
            r#"<g transform="rotate(-90)">{}</g>"#,
            text(-175.0, 20.0, "middle", "specific heat per site")
        ),
        line("384 37h24".into(), "#222"),
        text(416.0, 42.0, "start", "Onsager's solution"),
        dot(396.0, 57.0),
        text(416.0, 62.0, "start", &format!("β² ∂² ln Z / ∂β², χ = {chi}")),
        "</svg>\n".to_owned(),
    ]);
    parts.join("\n")
}

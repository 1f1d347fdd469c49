//! Charts of lines and dots.

use super::html::text;
use super::svg::{Axis, LEAST, Scale, Svg};

const SIZE: [f64; 2] = [560.0, 340.0];
/// The edges of the plot within that.
const LEFT_AND_RIGHT: [f64; 2] = [58.0, 542.0];
const FLOOR_AND_TOP: [f64; 2] = [298.0, 10.0];

pub struct Series {
    pub name: String,
    pub colour: String,
    /// 0 draws dots alone.
    pub line_width: f64,
    pub dots: Vec<Dot>,
}

pub struct Dot {
    pub at: [f64; 2],
    pub is_hollow: bool,
    /// What pointing at it shows. Without any, only the line is drawn.
    pub tip: String,
}

/// Takes the title and the scale of x, and then of y.
pub fn chart([(x_title, x), (y_title, y)]: [(&str, Scale); 2], mut series: Vec<Series>) -> String {
    let is_drawable = |dot: &Dot| dot.at.iter().all(|value| (LEAST..1e15).contains(value));
    series.iter_mut().for_each(|series| series.dots.retain(is_drawable));
    let dots = series.iter().flat_map(|series| &series.dots);
    let x = Axis::new(x, dots.clone().map(|dot| dot.at[0]), LEFT_AND_RIGHT);
    let y = Axis::new(y, dots.map(|dot| dot.at[1]), FLOOR_AND_TOP);
    let ([left, right], [floor, top]) = (LEFT_AND_RIGHT, FLOOR_AND_TOP);

    let mut svg = Svg::new(SIZE, format_args!("{y_title} against {x_title}"));
    svg.x_ticks(&x, [top, floor], "");
    for (tick, y) in y.ticks() {
        svg.add(format!("<path class='rule' d='M{left} {y:.1}H{right}'/>"));
        svg.text([left - 6.0, y + 4.0], "end", tick);
    }
    svg.text([left.midpoint(right), floor + 36.0], "middle", x_title);
    let turn = format!("translate(12 {}) rotate(-90)", top.midpoint(floor));
    svg.add(format!("<text transform='{turn}' text-anchor='middle'>{}</text>", text(y_title)));
    for Series { colour, line_width, dots, .. } in &series {
        let place = |dot: &Dot| (x.pixel(dot.at[0]), y.pixel(dot.at[1]));
        let line: String = dots.iter().map(place).map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        svg.add(format!("<g style='stroke:{colour};fill:{colour}'>"));
        svg.add(format!("<polyline fill='none' stroke-width='{line_width}' points='{line}'/>"));
        for dot in dots.iter().filter(|dot| !dot.tip.is_empty()) {
            let ((x, y), tip) = (place(dot), format!("<title>{}</title>", text(&dot.tip)));
            let fill = if dot.is_hollow { " style='fill:var(--paper)'" } else { "" };
            svg.add(format!("<circle cx='{x:.1}' cy='{y:.1}' r='2.6'{fill}>{tip}</circle>"));
        }
        svg.add("</g>".to_owned());
    }
    svg.finish(series.iter().map(|series| (&series.name, &series.colour)))
}

//! Inline SVG, and the axes that place values in it.

use std::fmt::Display;

use super::html::text;

/// The least value that an axis shows.
pub const LEAST: f64 = 1e-12;

pub struct Svg(String);

impl Svg {
    pub fn new([width, height]: [f64; 2], label: impl Display) -> Self {
        let label = text(label);
        Self(format!("<svg viewBox='0 0 {width} {height}' role='img' aria-label='{label}'>\n"))
    }

    pub fn add(&mut self, markup: String) {
        self.0.extend([&markup, "\n"]);
    }

    pub fn text(&mut self, [x, y]: [f64; 2], anchor: &str, content: impl Display) {
        let content = text(content);
        self.add(format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}'>{content}</text>"));
    }

    /// Draws a rule from `top` to `floor` at each tick, with its number below.
    pub fn x_ticks(&mut self, axis: &Axis, [top, floor]: [f64; 2], unit: &str) {
        for (tick, x) in axis.ticks() {
            self.add(format!("<path class='rule' d='M{x:.1} {top}V{floor}'/>"));
            self.text([x, floor + 16.0], "middle", tick + unit);
        }
    }

    /// The drawing, and under it a legend of names and their colours.
    pub fn finish(self, legend: impl Iterator<Item = (impl Display, impl Display)>) -> String {
        let legend = String::from_iter(legend.map(|(name, colour)| {
            format!("<span><i style='background:{colour}'></i>{}</span> ", text(name))
        }));
        format!("<div>{}</svg>\n<div class='legend'>{legend}</div></div>\n", self.0)
    }
}

/// The colour at `index` of `count`, from blue to red.
pub fn colour(index: usize, count: usize) -> String {
    let hue = 235.0 * (1.0 - index as f64 / count.saturating_sub(1).max(1) as f64);
    format!("hsl({hue:.0} 62% {}%)", if index.is_multiple_of(2) { 52 } else { 42 })
}

#[derive(Clone, Copy)]
pub enum Scale {
    Linear,
    Logarithmic,
}

pub struct Axis {
    scale: Scale,
    ends: [f64; 2],
    pixels: [f64; 2],
}

impl Axis {
    /// The values are positive.
    pub fn new(scale: Scale, values: impl Iterator<Item = f64> + Clone, pixels: [f64; 2]) -> Self {
        let most = values.clone().fold(LEAST, f64::max);
        let ends = match scale {
            Scale::Linear => [0.0, 1.05 * most],
            Scale::Logarithmic => [values.fold(most, f64::min) / 1.5, 1.5 * most],
        };
        Self { scale, ends, pixels }
    }

    pub fn pixel(&self, value: f64) -> f64 {
        let [low, high] = self.ends;
        let share = match self.scale {
            Scale::Linear => value / high,
            Scale::Logarithmic => (value / low).ln() / (high / low).ln(),
        };
        self.pixels[0] + share * (self.pixels[1] - self.pixels[0])
    }

    /// A few round numbers, and their pixels.
    pub fn ticks(&self) -> impl Iterator<Item = (String, f64)> {
        let [low, high] = self.ends;
        let ticks = match self.scale {
            Scale::Linear => {
                let step = round_numbers(high / 7.0, high, &[1.0, 2.0, 5.0])[0];
                (0..=(high / step) as u32).map(|count| f64::from(count) * step).collect()
            }
            Scale::Logarithmic if high / low > 300.0 => round_numbers(low, high, &[1.0]),
            Scale::Logarithmic => round_numbers(low, high, &[1.0, 2.0, 5.0]),
        };
        // An `f32` has none of the digits that rounding leaves in a tick.
        ticks.into_iter().map(|tick| match tick {
            0.0 | 1e-3..1e7 => ((tick as f32).to_string(), self.pixel(tick)),
            _ => (format!("{tick:.0e}"), self.pixel(tick)),
        })
    }
}

/// These multiples of the powers of ten, from `low` to `high`.
fn round_numbers(low: f64, high: f64, multiples: &[f64]) -> Vec<f64> {
    let decades = (low.log10().floor() as i32..=high.log10() as i32).map(|power| 10f64.powi(power));
    let numbers = decades.flat_map(|decade| multiples.iter().map(move |k| k * decade));
    numbers.filter(|number| (low..=high).contains(number)).collect()
}

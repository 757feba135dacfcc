//! Drawing a chart. Lengths are in pixels, from the top left.

use std::fmt::{Display, Formatter, Result, Write};

use super::Chart;
use super::axis::Ruler;
use crate::math::cheapest;

/// The edges of the area that holds the lines.
const LEFT: f64 = 88.0;
const RIGHT: f64 = 728.0;
const TOP: f64 = 44.0;
const BOTTOM: f64 = 364.0;
/// The height of a row of text, and a generous width for a letter.
const ROW: f64 = 20.0;
const LETTER: f64 = 7.5;
/// A run of at most this many points shows each as a dot.
const DOTTED: usize = 24;

/// After Okabe and Ito's, which colour-blind readers tell apart, and of middle lightness to suit both backgrounds.
const COLOURS: [&str; 7] = ["#1f83c8", "#dd6410", "#009e73", "#cc6fa5", "#bf9000", "#8f73dc", "#45b0c8"];
/// For each round through the colours.
const LINE_DASHES: [&str; 3] = ["none", "7 3", "2 3"];
const LEVEL_DASHES: [&str; 3] = ["6 4", "12 4", "8 3 2 3"];
const GREY: &str = "#888f98";
/// The light colours are attributes, so that a viewer without CSS has them too.
const DARK: &str = "@media (prefers-color-scheme: dark) { .paper { fill: #0d1117 } text { fill: #e6edf3 } }";

type Pixel = [f64; 2];

impl Display for Chart {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let along = |axis: usize| self.lines.iter().flat_map(|line| &line.points).map(move |point| point[axis]);
        let x = Ruler::new(self.x.scale, along(0).chain(self.marks.xs.iter().copied()));
        let y = Ruler::new(self.y.scale, along(1).chain(self.levels.iter().map(|level| level.y)));
        let layers = self.layers(&x, &y);

        let letters = |text: &str| LETTER * text.chars().count() as f64;
        let legend = layers.iter().map(|layer| letters(layer.name)).fold(0.0, f64::max);
        let width = (RIGHT + 60.0 + legend).max(LEFT + 1.2 * letters(&self.title)).ceil();
        let height = (BOTTOM + 56.0).max(TOP + ROW * (layers.len() + 1) as f64);
        write!(out, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" "#)?;
        writeln!(out, r##"viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">"##)?;
        writeln!(out, "<title>{}</title>\n<style>{DARK}</style>", Escaped(&self.title))?;
        writeln!(out, r##"<rect class="paper" width="{width}" height="{height}" rx="6" fill="#fff"/>"##)?;
        text(out, [LEFT, TOP - 18.0], r#"font-size="15" font-weight="bold""#, &self.title)?;
        self.draw_axes(out, &x, &y)?;
        // Backwards, so that rules lie under lines, and the first line on top.
        layers.iter().enumerate().rev().try_for_each(|(row, layer)| layer.draw(out, row))?;
        writeln!(out, "</svg>")
    }
}

impl Chart {
    /// All that the legend lists, in its order.
    fn layers(&self, x: &Ruler, y: &Ruler) -> Vec<Layer<'_>> {
        let lines = self.lines.iter().enumerate().map(|(index, line)| {
            let pixel = |point: &[f64; 2]| Some([across(x.place(point[0])?), up(y.place(point[1])?)]);
            let pixels: Vec<Option<Pixel>> = line.points.iter().map(pixel).collect();
            let runs =
                pixels.split(Option::is_none).map(|run| thin(&run.iter().flatten().copied().collect::<Vec<_>>()));
            let (colour, dashes) = (COLOURS[index % COLOURS.len()], LINE_DASHES[index / COLOURS.len() % 3]);
            Layer { name: &line.name, class: "line", colour, dashes, runs: runs.collect() }
        });
        let levels = self.levels.iter().zip(LEVEL_DASHES.iter().cycle()).filter_map(|(level, dashes)| {
            let runs = vec![horizontal(up(y.place(level.y)?))];
            Some(Layer { name: &level.name, class: "level", colour: GREY, dashes, runs })
        });
        let mut runs: Vec<_> = self.marks.xs.iter().filter_map(|&at| x.place(at)).map(across).map(vertical).collect();
        runs.dedup_by_key(|run| run[0][0].round());
        let marks = Layer { name: &self.marks.name, class: "marks", colour: GREY, dashes: "2 3", runs };
        lines.chain(levels).chain((!marks.runs.is_empty()).then_some(marks)).collect()
    }

    fn draw_axes(&self, out: &mut Formatter, x: &Ruler, y: &Ruler) -> Result {
        let (mut grid, mut frame) = (Vec::new(), vec![vec![[LEFT, TOP], [LEFT, BOTTOM], [RIGHT, BOTTOM]]]);
        for (place, label) in x.ticks() {
            text(out, [across(place), BOTTOM + ROW], r#"text-anchor="middle""#, &label)?;
            frame.push(vec![[across(place), BOTTOM], [across(place), BOTTOM + 5.0]]);
            // A vertical grid would be taken for marks.
            grid.extend(self.marks.xs.is_empty().then(|| vertical(across(place))));
        }
        for (place, label) in y.ticks() {
            text(out, [LEFT - 8.0, up(place) + 4.0], r#"text-anchor="end""#, &label)?;
            grid.push(horizontal(up(place)));
        }
        path(out, &grid, &format!(r#"stroke="{GREY}" stroke-opacity="0.25""#))?;
        path(out, &frame, &format!(r#"stroke="{GREY}""#))?;
        text(out, [across(0.5), BOTTOM + 2.0 * ROW + 2.0], r#"text-anchor="middle""#, &self.x.label)?;
        text(out, [-up(0.5), ROW], r#"text-anchor="middle" transform="rotate(-90)""#, &self.y.label)
    }
}

/// Strokes of one style, with their entry in the legend.
struct Layer<'a> {
    name: &'a str,
    class: &'static str,
    colour: &'static str,
    dashes: &'static str,
    runs: Vec<Vec<Pixel>>,
}

impl Layer<'_> {
    fn draw(&self, out: &mut Formatter, row: usize) -> Result {
        let (Self { class, colour, dashes, .. }, y) = (self, TOP + ROW * (row as f64 + 0.5));
        let style =
            format!(r#"stroke="{colour}" stroke-width="1.6" stroke-dasharray="{dashes}" stroke-linejoin="round""#);
        path(out, &self.runs, &format!(r#"class="{class}" {style}"#))?;
        for [x, y] in self.runs.iter().filter(|run| *class == "line" && run.len() <= DOTTED).flatten() {
            writeln!(out, r#"<circle cx="{x:.1}" cy="{y:.1}" r="2.6" fill="{colour}"/>"#)?;
        }
        path(out, &[vec![[RIGHT + 16.0, y], [RIGHT + 42.0, y]]], &style)?;
        text(out, [RIGHT + 48.0, y + 4.0], r#"class="legend""#, self.name)
    }
}

fn across(place: f64) -> f64 {
    LEFT + place * (RIGHT - LEFT)
}

fn up(place: f64) -> f64 {
    BOTTOM - place * (BOTTOM - TOP)
}

fn horizontal(y: f64) -> Vec<Pixel> {
    vec![[LEFT, y], [RIGHT, y]]
}

fn vertical(x: f64) -> Vec<Pixel> {
    vec![[x, TOP], [x, BOTTOM]]
}

/// Keeps the highest and the lowest point in each column of pixels, so that a long series is small and has its peaks.
fn thin(run: &[Pixel]) -> Vec<Pixel> {
    let extremes = |column: &[Pixel]| {
        let mut kept = Vec::from_iter([1.0, -1.0].iter().flat_map(|sign| cheapest(column.iter().map(|p| sign * p[1]))));
        kept.sort_unstable();
        kept.dedup();
        kept.into_iter().map(|index| column[index]).collect::<Vec<_>>()
    };
    run.chunk_by(|a, b| a[0].round() == b[0].round()).flat_map(extremes).collect()
}

fn path(out: &mut Formatter, runs: &[Vec<Pixel>], attributes: &str) -> Result {
    write!(out, r#"<path {attributes} fill="none" d=""#)?;
    for (index, [x, y]) in runs.iter().flat_map(|run| run.iter().enumerate()) {
        write!(out, "{}{x:.1} {y:.1}", if index == 0 { 'M' } else { 'L' })?;
    }
    writeln!(out, r#""/>"#)
}

fn text(out: &mut Formatter, [x, y]: Pixel, attributes: &str, text: &str) -> Result {
    writeln!(out, r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{}</text>"#, Escaped(text))
}

/// Any text as the content of an element.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        self.0.chars().try_for_each(|letter| match letter {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            // XML has no way to write most of these.
            '\0'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => out.write_char(char::REPLACEMENT_CHARACTER),
            _ => out.write_char(letter),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Axis, Line, Scale};
    use super::*;

    fn draw(name: &str, points: Vec<[f64; 2]>, scale: Scale) -> String {
        Chart { y: Axis::new("", scale), lines: vec![Line { name: name.into(), points }], ..Chart::default() }
            .to_string()
    }

    fn line(svg: &str) -> &str {
        svg.lines().find(|line| line.contains(r#"class="line""#)).unwrap().split_once(" d=").unwrap().1
    }

    #[test]
    fn names_stay_text() {
        assert!(draw("<b>&\0", Vec::new(), Scale::Linear).contains(">&lt;b&gt;&amp;\u{fffd}</text>"));
    }

    #[test]
    fn a_point_that_cannot_be_shown_leaves_a_gap() {
        let svg = draw("", vec![[0.0, 1.0], [1.0, 2.0], [2.0, 0.0], [3.0, 4.0], [4.0, f64::NAN]], Scale::Log);
        assert_eq!([line(&svg).matches('M').count(), line(&svg).matches('L').count()], [2, 1]);
        assert!(!svg.contains("NaN") && !svg.contains("inf"));
    }

    #[test]
    fn a_long_series_is_small_and_keeps_its_peak() {
        let points = (0..200_000).map(|i| [f64::from(i), if i == 77_777 { 9.0 } else { f64::from(i % 2) }]);
        let svg = draw("", points.collect(), Scale::FromZero);
        assert!(svg.len() < 30_000 && line(&svg).contains(&format!(" {:.1}L", up(1.0 / 1.03))));
    }
}

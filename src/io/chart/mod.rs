//! Line charts as SVG.
//!
//! ```
//! use i3d_gpu::io::chart::{Axis, Chart, Line, Scale};
//!
//! let chart = Chart {
//!     title: "Rate and error".into(),
//!     x: Axis::new("bits per vertex per frame", Scale::Linear),
//!     y: Axis::new("KG error, %", Scale::Log),
//!     lines: vec![Line { name: "cloth".into(), points: vec![[0.5, 1.0], [2.0, 0.1], [6.0, 0.01]] }],
//!     ..Chart::default()
//! };
//! assert!(chart.to_string().starts_with("<svg"));
//! ```

mod axis;
mod svg;

pub use axis::Scale;

/// A chart, which [displays](std::fmt::Display) as an SVG document.
///
/// It paints its own background, light or dark as the reader prefers, so it is legible on any page. Names may be any
/// text, and stay text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chart {
    /// The heading.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The series, each in a style of its own.
    pub lines: Vec<Line>,
    /// Horizontal rules.
    pub levels: Vec<Level>,
    /// Vertical rules.
    pub marks: Marks,
}

/// An axis. Its range is fitted to all that the chart shows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Axis {
    /// What it measures.
    pub label: String,
    /// How it spaces values.
    pub scale: Scale,
}

impl Axis {
    /// An axis with this label and scale.
    pub fn new(label: impl Into<String>, scale: Scale) -> Self {
        Self { label: label.into(), scale }
    }
}

/// A named series.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    /// Its entry in the legend.
    pub name: String,
    /// `[x, y]`, joined in this order. One that the axes cannot show, such as NaN, leaves a gap.
    pub points: Vec<[f64; 2]>,
}

/// A named horizontal rule.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Level {
    /// Its entry in the legend.
    pub name: String,
    /// Where it lies.
    pub y: f64,
}

/// Vertical rules under one name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    /// Their entry in the legend, if there are any.
    pub name: String,
    /// Where they lie.
    pub xs: Vec<f64>,
}

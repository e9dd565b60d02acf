//! Draws a table of figures as dots on a logarithmic axis, since they span many powers of ten.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const FONT: &str = "sans-serif";

// Lengths in pixels.
const WIDTH: i32 = 860;
const MARGIN: i32 = 16;
const TITLE: i32 = 44;
const AXIS: i32 = 44;
const LINE: i32 = 15;
const LEGEND_LINE: i32 = 20;
/// A generous width for one letter of a label.
const LETTER: i32 = 8;

/// One entry of a row.
pub struct Mark {
    /// The index of its series.
    pub series: usize,
    /// A run that failed has none.
    pub figure: Option<f64>,
    pub label: String,
    /// A wrong result's dot is hollow.
    pub is_right: bool,
}

/// What a chart shows.
pub struct Chart<'a> {
    pub title: &'a str,
    pub series: Vec<&'a str>,
    pub rows: Vec<(&'a str, Vec<Mark>)>,
}

fn colour(series: usize) -> RGBColor {
    COLOURS[series % COLOURS.len()]
}

fn text(size: i32, anchor: HPos) -> TextStyle<'static> {
    TextStyle::from((FONT, size)).pos(Pos::new(anchor, VPos::Center))
}

fn width_of(label: &str) -> i32 {
    LETTER * label.chars().count() as i32
}

impl Chart<'_> {
    /// Whole powers of ten around every figure, with room on the right for a label.
    fn range(&self) -> std::ops::Range<f64> {
        let figures = self.rows.iter().flat_map(|(_, marks)| marks).filter_map(|mark| mark.figure);
        let powers = figures.filter(|&figure| figure > 0.0).map(f64::log10);
        let low = powers.clone().reduce(f64::min).unwrap_or(0.0).floor();
        let high = powers.fold(low + 1.0, f64::max);
        10f64.powf(low)..10f64.powf(high + (high - low) / 6.0)
    }

    /// The position of each series in the legend, whose lines wrap.
    fn legend(&self) -> Vec<(i32, i32)> {
        let (mut x, mut y) = (MARGIN, TITLE);
        let place = |name: &&str| {
            let width = width_of(name) + 2 * MARGIN;
            if x + width > WIDTH {
                (x, y) = (MARGIN, y + LEGEND_LINE);
            }
            x += width;
            (x - width, y)
        };
        self.series.iter().map(place).collect()
    }

    /// The chart as an SVG document.
    pub fn to_svg(&self) -> Result<String> {
        let legend = self.legend();
        let top = legend.last().map_or(TITLE, |&(_, y)| y) + LEGEND_LINE;
        // Each mark has a line, and a blank one parts the rows.
        let lines: i32 = self.rows.iter().map(|(_, marks)| marks.len() as i32 + 1).sum();
        let names = self.rows.iter().map(|(name, _)| width_of(name)).max().unwrap_or(0) + MARGIN;
        let size = (WIDTH as u32, (top + lines * LINE + AXIS) as u32);

        let mut svg = String::new();
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        page.draw_text(self.title, &text(22, HPos::Left), (MARGIN, MARGIN + 2))?;
        for (series, (x, y)) in legend.into_iter().enumerate() {
            page.draw(&Circle::new((x + 4, y), 4, colour(series).filled()))?;
            page.draw_text(self.series[series], &text(16, HPos::Left), (x + 14, y))?;
        }
        let range = self.range();
        let mut plot = ChartBuilder::on(&page)
            .margin_top(top)
            .margin_left(names)
            .margin_right(MARGIN)
            .x_label_area_size(AXIS)
            .build_cartesian_2d(range.clone().log_scale(), f64::from(lines.max(1))..0.0)?;
        plot.configure_mesh()
            .disable_y_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.12))
            .label_style((FONT, 15))
            .x_label_formatter(&|&tick| (tick as f32).to_string())
            .x_desc("logarithmic scale; lower is better")
            .draw()?;

        let mut line = 0.0;
        for (name, marks) in &self.rows {
            let (left, upper) = plot.backend_coord(&(range.start, line));
            page.draw(&PathElement::new(
                [(MARGIN, upper), (WIDTH - MARGIN, upper)],
                BLACK.mix(0.12),
            ))?;
            let middle = upper + (marks.len() as i32 + 1) * LINE / 2;
            page.draw_text(name, &text(16, HPos::Right), (left - 10, middle))?;
            for mark in marks {
                line += 1.0;
                // A run that failed stands at the slow end.
                let figure = mark.figure.unwrap_or(range.end).max(range.start);
                let (x, y) = plot.backend_coord(&(figure, line));
                let colour = colour(mark.series);
                if mark.figure.is_some() {
                    let style = ShapeStyle { filled: mark.is_right, ..colour.into() };
                    page.draw(&Circle::new((x, y), 4, style))?;
                    page.draw_text(&mark.label, &text(14, HPos::Left), (x + 9, y))?;
                } else {
                    page.draw_text(&mark.label, &text(14, HPos::Right).color(&colour), (x, y))?;
                }
            }
            line += 1.0;
        }
        page.present()?;
        drop((plot, page));
        Ok(svg)
    }
}

//! Turns the lines `NAME ok|FAIL unit=FIGURE` that benchmarks print into tables and charts.

use crate::chart::{Chart, Mark};
use crate::plan::{Outcome, Purpose, Run};
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::{fmt, fs};

/// The file of all the tables, beside their charts.
pub const PAGE: &str = "tables.md";

/// What a column's figures are to the comparison.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    /// warpstack as it is by default.
    Subject,
    /// What the subject is compared with.
    Rival,
    /// Shown for scale.
    Reference,
}

/// Where a run's figures go.
#[derive(Clone, Serialize, Deserialize)]
pub struct Column {
    pub table: String,
    pub heading: String,
    pub role: Role,
    /// The row that shows a run which printed no figure.
    pub row: String,
}

#[derive(Clone, Copy)]
enum Cell {
    Right(f64),
    Wrong(f64),
    Failed(&'static str),
}

/// `figure` to three significant digits, or more if it is whole.
fn rounded(figure: f64) -> String {
    let decimals = (2.0 - figure.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{figure:.decimals$}")
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Cell::Right(figure) => out.write_str(&rounded(figure)),
            Cell::Wrong(figure) => write!(out, "wrong ({})", rounded(figure)),
            Cell::Failed(how) => out.write_str(how),
        }
    }
}

#[derive(Default)]
struct Table {
    columns: IndexSet<(String, Role)>,
    rows: IndexMap<String, IndexMap<usize, Cell>>,
}

impl Table {
    fn cells<'a>(
        &'a self,
        row: &'a IndexMap<usize, Cell>,
        role: Role,
    ) -> impl Iterator<Item = Cell> + 'a {
        row.iter()
            .filter(move |&(&column, _)| self.columns[column].1 == role)
            .map(|(_, &cell)| cell)
    }

    fn chart<'a>(&'a self, title: &'a str) -> Chart<'a> {
        let mark = |series, cell: Cell| Mark {
            series,
            figure: match cell {
                Cell::Right(figure) | Cell::Wrong(figure) => Some(figure),
                Cell::Failed(_) => None,
            },
            label: cell.to_string(),
            is_right: matches!(cell, Cell::Right(_)),
        };
        let rows = self.rows.iter().map(|(name, row)| {
            let series = 0..self.columns.len();
            (&**name, series.filter_map(|index| Some(mark(index, *row.get(&index)?))).collect())
        });
        let series = self.columns.iter().map(|(heading, _)| &**heading).collect();
        Chart { title, series, rows: rows.collect() }
    }

    /// The best rival's time over the subject's. A rival's wrong result counts only if none is right.
    fn lead(&self, row: &IndexMap<usize, Cell>) -> Option<f64> {
        let best = |role, wrong: bool| {
            let figures = self.cells(row, role).filter_map(|cell| match cell {
                Cell::Right(figure) => Some(figure),
                Cell::Wrong(figure) if wrong => Some(figure),
                _ => None,
            });
            figures.min_by(f64::total_cmp)
        };
        Some(best(Role::Rival, false).or(best(Role::Rival, true))? / best(Role::Subject, false)?)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let leads: Vec<_> = self.rows.values().filter_map(|row| self.lead(row)).collect();
        let mut headings: Vec<_> =
            self.columns.iter().map(|(heading, _)| heading.as_str()).collect();
        headings.extend((!leads.is_empty()).then_some("Lead"));
        writeln!(out, "| | {} |\n|---|{}", headings.join(" | "), "--:|".repeat(headings.len()))?;
        for (name, row) in &self.rows {
            let mut cells: Vec<_> = (0..self.columns.len())
                .map(|column| row.get(&column).map_or(String::new(), Cell::to_string))
                .collect();
            cells.extend(
                (!leads.is_empty())
                    .then(|| self.lead(row).map_or(String::new(), |lead| rounded(lead) + "×")),
            );
            writeln!(out, "| {name} | {} |", cells.join(" | "))?;
        }
        if !leads.is_empty() {
            let mean = (leads.iter().map(|lead| lead.ln()).sum::<f64>() / leads.len() as f64).exp();
            writeln!(out, "\nGeometric mean of the lead: {}×", rounded(mean))?;
        }
        Ok(())
    }
}

/// All of a benchmark's tables, by title.
#[derive(Default)]
pub struct Report(IndexMap<String, Table>);

impl Report {
    /// Enters what a measuring `run` printed.
    pub fn add(&mut self, run: &Run, outcome: &Outcome) {
        let Purpose::Measures(column) = &run.purpose else { return };
        let table = self.0.entry(column.table.clone()).or_default();
        let (index, _) = table.columns.insert_full((column.heading.clone(), column.role));
        let line =
            regex::Regex::new(r"(?m)^(\S+) (ok|FAIL) \w+=([\d.]+)").expect("the pattern is valid");
        let mut cells: Vec<_> = (line.captures_iter(&outcome.output))
            .filter_map(|found| {
                let (_, [row, verdict, figure]) = found.extract();
                Some((
                    row,
                    if verdict == "ok" { Cell::Right } else { Cell::Wrong }(figure.parse().ok()?),
                ))
            })
            .collect();
        match outcome.succeeded {
            None => cells.push((&column.row, Cell::Failed("too slow"))),
            Some(false) if cells.is_empty() => cells.push((&column.row, Cell::Failed("crash"))),
            Some(_) => {}
        }
        for (row, cell) in cells {
            table.rows.entry(row.into()).or_default().insert(index, cell);
        }
    }

    /// Writes [`PAGE`] to `folder`, with a chart for each table.
    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let mut sections = Vec::new();
        for (title, table) in &self.0 {
            let plain = title.replace('µ', "u").to_lowercase();
            let words = plain.split(|letter: char| !letter.is_ascii_alphanumeric());
            let file = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-") + ".svg";
            fs::write(folder.join(&file), table.chart(title).to_svg()?)?;
            sections.push(format!("### {title}\n\n![{title}]({file})\n\n{table}"));
        }
        Ok(fs::write(folder.join(PAGE), sections.join("\n"))?)
    }

    /// Whether every run of a subject ended with the right result.
    pub fn subjects_are_right(&self) -> bool {
        let right = |table: &Table, row| {
            table.cells(row, Role::Subject).all(|cell| matches!(cell, Cell::Right(_)))
        };
        self.0.values().all(|table| table.rows.values().all(|row| right(table, row)))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(title, table)| write!(out, "\n\n### {title}\n\n{table}"))
    }
}

#[cfg(test)]
fn sample() -> Report {
    let mut report = Report::default();
    let runs = [
        ("ours", Role::Subject, Some(true), "a ok ms=0.5\nb ok ms=2"),
        ("slow", Role::Rival, Some(true), "a ok ms=4\nb FAIL ms=4"),
        ("sloppy", Role::Rival, Some(false), "a FAIL ms=1"),
        ("stuck", Role::Rival, None, ""),
    ];
    for (heading, role, succeeded, output) in runs {
        let column =
            Column { table: "A & B (µs)".into(), heading: heading.into(), role, row: "a".into() };
        report.add(
            &Run::new("program", Purpose::Measures(column)),
            &Outcome { succeeded, output: output.into() },
        );
    }
    report
}

#[test]
fn the_lead_is_over_the_best_rival_that_is_right() {
    let report = sample();
    let text = report.to_string();
    assert!(text.contains("| a | 0.500 | 4.00 | wrong (1.00) | too slow | 8.00× |"), "{text}");
    assert!(text.ends_with("Geometric mean of the lead: 4.00×\n") && report.subjects_are_right());
}

#[test]
fn a_written_table_has_a_chart_with_each_figure_on_a_logarithmic_axis() {
    let folder = tempfile::tempdir().unwrap();
    sample().write(folder.path()).unwrap();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(read(PAGE).contains("![A & B (µs)](a-b-us.svg)\n\n| | ours | slow |"));
    let chart = read("a-b-us.svg");
    for label in ["A &amp; B", "stuck", "0.500", "wrong (1.00)", "too slow"] {
        assert!(chart.contains(label), "{label}");
    }
    let dot = regex::Regex::new(r#"<circle cx="(\d+)""#).unwrap();
    let places: Vec<i32> = dot.captures_iter(&chart).map(|at| at[1].parse().unwrap()).collect();
    let [.., half, four, one, two, _] = places[..] else { panic!("{places:?}") };
    for doubling in [two - one, four - two] {
        assert!(doubling > 10 && (doubling - (one - half)).abs() <= 1, "{places:?}");
    }
}

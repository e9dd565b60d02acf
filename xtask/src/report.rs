//! Turns the lines `NAME ok|FAIL unit=FIGURE` that benchmarks print into Markdown tables.

use crate::plan::{Outcome, Purpose, Run};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::fmt;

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
                .map(|column| match row.get(&column) {
                    Some(&Cell::Right(figure)) => rounded(figure),
                    Some(&Cell::Wrong(figure)) => format!("wrong ({})", rounded(figure)),
                    Some(&Cell::Failed(how)) => how.into(),
                    None => String::new(),
                })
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

#[test]
fn the_lead_is_over_the_best_rival_that_is_right() {
    let mut report = Report::default();
    let runs = [
        ("ours", Role::Subject, Some(true), "a ok ms=0.5\nb ok ms=2"),
        ("slow", Role::Rival, Some(true), "a ok ms=4\nb FAIL ms=4"),
        ("sloppy", Role::Rival, Some(false), "a FAIL ms=1"),
        ("stuck", Role::Rival, None, ""),
    ];
    for (heading, role, succeeded, output) in runs {
        let column = Column { table: "T".into(), heading: heading.into(), role, row: "a".into() };
        report.add(
            &Run::new("program", Purpose::Measures(column)),
            &Outcome { succeeded, output: output.into() },
        );
    }
    let text = report.to_string();
    assert!(text.contains("| a | 0.500 | 4.00 | wrong (1.00) | too slow | 8.00× |"), "{text}");
    assert!(text.ends_with("Geometric mean of the lead: 4.00×\n") && report.subjects_are_right());
}

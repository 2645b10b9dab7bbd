//! Printing results: as JSON Lines, or for a person.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use kibar_core::text;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::logging::escaped;
use crate::stderr;

const WIDEST_CELL: usize = 160;

/// A result that is one line of a table.
pub trait Row: Serialize {
    const COLUMNS: &[&str];
    fn cells(&self) -> Vec<String>;
}

/// A result that is a few lines of text.
pub trait Report: Serialize {
    fn lines(&self) -> Vec<String>;
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints lines, in which nothing that a site sent can steer the terminal.
    pub fn say(self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        lines.into_iter().try_for_each(|line| writeln!(out, "{}", escaped(line.as_ref())))?;
        Ok(out.flush()?)
    }

    pub fn objects(self, objects: &[impl Serialize]) -> Result<()> {
        self.say(objects.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?)
    }

    pub fn report(self, report: &impl Report) -> Result<()> {
        if self.json { self.objects(&[report]) } else { self.say(report.lines()) }
    }

    /// Tells of something that has been done.
    pub fn done(self, object: serde_json::Value, sentence: String) -> Result<()> {
        if self.json { self.objects(&[object]) } else { self.say([sentence]) }
    }

    pub fn table<R: Row>(self, rows: &[R]) -> Result<()> {
        if self.json {
            return self.objects(rows);
        }
        let cell = |text: &String| text::line(text, WIDEST_CELL).unwrap_or("-".into());
        let mut lines: Vec<Vec<String>> = rows.iter().map(|row| row.cells().iter().map(cell).collect()).collect();
        if !lines.is_empty() {
            lines.insert(0, R::COLUMNS.iter().map(|name| name.to_uppercase()).collect());
        }
        let width = |column: usize| lines.iter().map(|cells| cells[column].width()).max().unwrap_or(0);
        let widths: Vec<_> = (0..R::COLUMNS.len()).map(width).collect();
        self.say(lines.iter().map(|cells| {
            let padded = cells
                .iter()
                .zip(&widths)
                .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
            padded.collect::<String>().trim_end().to_owned()
        }))
    }
}

/// A remark for the person, which is no part of the result.
pub fn remark(text: &str) {
    stderr::write(format!("{}\n", escaped(text)).into());
    stderr::flush();
}

//! The forms that an export takes.

pub mod database;
pub mod schedule;

use std::io::{self, Write};

use kibar_core::model::records::Line;

pub fn write_line(out: &mut impl Write, line: &Line) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    out.write_all(b"\n")
}

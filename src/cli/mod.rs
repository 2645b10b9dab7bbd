//! The command line.

mod args;
mod commands;
mod import;
mod offline;

mod rows;

pub use args::Cli;
pub use commands::execute;
